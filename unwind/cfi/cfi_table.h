#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "unwind/elf/dwarf_file.h"
#include "unwind/elf/go_table.h"
#include "unwind/frames/frame_rule.h"

struct Dwarf_CFI_s;

namespace pausestack::unwind {

/// A module's call frame information: .eh_frame, and for what that lacks .debug_frame or Go's own table.
class CfiTable {
 public:
  /// `debug_file` is called only when .debug_frame is first needed. `go_table` may be null.
  CfiTable(const ElfFile& file, std::function<const ElfFile&()> debug_file, const GoTable* go_table);
  CfiTable(const CfiTable&) = delete;
  CfiTable& operator=(const CfiTable&) = delete;
  ~CfiTable();

  std::optional<FrameRule> find(uint64_t address);

  /// The start of the last function at or before `address` in .eh_frame_hdr, which stripping leaves in place.
  [[nodiscard]] std::optional<uint64_t> function_start(uint64_t address) const;

 private:
  const ElfFile& file_;
  std::function<const ElfFile&()> debug_file_;
  const GoTable* go_table_;
  Dwarf_CFI_s* eh_frame_;
  std::unique_ptr<DwarfFile> debug_frame_;
};

/// The sorted table in .eh_frame_hdr: pairs of 32-bit offsets from the header. Empty if the header has none.
Bytes frame_search_table(const ElfFile& file);

}  // namespace pausestack::unwind
