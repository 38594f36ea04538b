#pragma once

#include <memory>

#include "sampler/live/target/binaries.h"

namespace pausestack::sampler {

/// A live process with its memory map as it was once read.
class LiveProcessView final : public ProcessView {
 public:
  /// `tid` is any live thread: once the main thread has exited, its files in /proc are empty. The caller has to check
  /// afterwards that it has neither ended nor exec'd.
  LiveProcessView(pid_t pid, pid_t tid, uint64_t stack_start, LiveBinaries& binaries);
  /// The same program with a new map.
  LiveProcessView(const LiveProcessView& before, std::vector<Mapping> mappings, pid_t tid, LiveBinaries& binaries);

  [[nodiscard]] const Program& program() const override { return *program_; }
  [[nodiscard]] const unwind::Architecture& architecture() const override { return *architecture_; }
  [[nodiscard]] std::shared_ptr<const unwind::Memory> memory() const override { return memory_; }
  [[nodiscard]] bool holds_still() const override { return false; }
  [[nodiscard]] const std::vector<Mapping>& mappings() const override { return mappings_; }
  [[nodiscard]] const std::vector<CodeMapping>& code() const override { return code_; }
  [[nodiscard]] FileDescriptor open_file(const std::string& path) const override;

  [[nodiscard]] bool may_check_for_leaks() const { return may_check_for_leaks_; }

 private:
  void open_code(pid_t tid, const LiveProcessView* before, LiveBinaries& binaries);

  std::shared_ptr<Program> program_;
  std::shared_ptr<const unwind::Memory> memory_;
  std::vector<Mapping> mappings_;
  std::vector<CodeMapping> code_;
  const unwind::Architecture* architecture_ = nullptr;
  bool may_check_for_leaks_ = false;
};

/// Empty if it cannot be read.
std::vector<Mapping> read_mappings(pid_t tid);

}  // namespace pausestack::sampler
