#pragma once

#include <map>
#include <memory>

#include "sampler/core/core_file.h"

namespace pausestack::sampler {

/// The memory in a core file. What was left out because a binary has it is read from that binary.
class CoreMemory final : public unwind::Memory {
 public:
  explicit CoreMemory(std::shared_ptr<const CoreFile> core) : core_(std::move(core)) {}

  void add_binary(const Mapping& mapping, std::shared_ptr<const unwind::ElfFile> file);

  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override;

  /// Whether the core file itself has all of a mapping.
  [[nodiscard]] bool has_all_of(const Mapping& mapping) const;
  /// Whether the byte was written to the core file, but is beyond its end.
  [[nodiscard]] bool is_cut_off(uint64_t address) const;
  /// Null if the core file does not mention the address.
  [[nodiscard]] const CoreSegment* segment_at(uint64_t address) const;

 private:
  struct Backing {
    uint64_t start, offset;
    std::shared_ptr<const unwind::ElfFile> file;
  };

  [[nodiscard]] size_t read_piece(uint64_t address, std::span<uint8_t> out) const;

  std::shared_ptr<const CoreFile> core_;
  std::map<uint64_t, Backing> backings_;  // By the end of their mappings.
};

}  // namespace pausestack::sampler
