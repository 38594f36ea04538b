#pragma once

#include <memory>

#include "unwind/elf/elf_file.h"

struct Dwarf;

namespace pausestack::unwind {

/// A libdw handle on part of a file's debug sections.
///
/// Left to itself libdw expands every compressed section, one after another, and before 0.189 cannot read zstd. So
/// the sections that a job needs are expanded here, side by side, into a small ELF image that libdw gets instead.
class DwarfFile {
 public:
  enum class Job { kFrames, kLines, kValues };

  /// Null if the file lacks the sections or they are damaged. `file` must outlive the result.
  static std::unique_ptr<DwarfFile> open(const ElfFile& file, Job job);
  /// The memory that `open` would take for sections that are compressed.
  static uint64_t expanded_size(const ElfFile& file, Job job);
  /// Debug information about nothing.
  static std::unique_ptr<DwarfFile> empty();

  DwarfFile(std::unique_ptr<ElfFile> image, Dwarf* dwarf) : image_(std::move(image)), dwarf_(dwarf) {}
  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile();

  [[nodiscard]] Dwarf* handle() const { return dwarf_; }

 private:
  std::unique_ptr<ElfFile> image_;
  Dwarf* dwarf_;
};

}  // namespace pausestack::unwind
