#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sampler/core/core_binaries.h"
#include "sampler/core/core_memory.h"
#include "sampler/core/core_notes.h"

namespace pausestack::sampler {

/// The process of a core file.
class CoreView final : public ProcessView {
 public:
  /// Finds its binaries. `program` has what the notes say of it.
  CoreView(const std::shared_ptr<const CoreFile>& core, const CoreNotes& notes, std::unique_ptr<Program> program,
           std::shared_ptr<CoreMemory> memory, CoreBinaries& binaries);

  [[nodiscard]] const Program& program() const override { return *program_; }
  [[nodiscard]] const unwind::Architecture& architecture() const override { return core_->architecture(); }
  [[nodiscard]] std::shared_ptr<const unwind::Memory> memory() const override { return memory_; }
  [[nodiscard]] bool holds_still() const override { return true; }
  [[nodiscard]] const std::vector<Mapping>& mappings() const override { return mappings_; }
  [[nodiscard]] const std::vector<CodeMapping>& code() const override { return code_; }
  /// Nothing shows that a file here is the one that the process saw.
  [[nodiscard]] FileDescriptor open_file(const std::string& /*path*/) const override { return {}; }

  /// What the user should know of the binaries that were taken.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  /// The mappings of one load of a file.
  using Load = std::vector<Mapping*>;

  [[nodiscard]] std::vector<Load> group_loads();
  [[nodiscard]] WantedBinary describe(const Load& load, const CoreNotes& notes, std::span<const uint64_t> calls) const;
  void add_load(const Load& load, const WantedBinary& wanted, CoreBinaries& binaries);
  std::shared_ptr<const unwind::ElfFile> copy_from_core(std::span<const Mapping> load);
  void add_other_code(const CoreNotes& notes);

  std::shared_ptr<const CoreFile> core_;
  std::unique_ptr<Program> program_;
  std::shared_ptr<CoreMemory> memory_;
  std::vector<Mapping> mappings_;
  std::vector<CodeMapping> code_;
  std::map<uint64_t, std::shared_ptr<const unwind::ElfFile>> files_;  // By inode.
  std::vector<std::string> notes_;
  std::vector<std::string> unchecked_;  // The names of the binaries that were taken without a build id.
  size_t binaries_ = 0;
  uint64_t copied_bytes_ = 0;
};

}  // namespace pausestack::sampler
