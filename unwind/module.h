#pragma once

#include <memory>
#include <optional>
#include <string>

#include "unwind/elf/debug_files.h"
#include "unwind/elf/elf_file.h"
#include "unwind/elf/symbol_table.h"

namespace pausestack::unwind {

class CfiTable;

/// One ELF file, opened once. All addresses are file addresses.
///
/// The const members may be used from any thread. The others load what they return on first use, and belong to one
/// thread at a time.
class Module {
 public:
  Module(std::shared_ptr<const ElfFile> file, ModuleOrigin origin, DebugSearch search);
  ~Module();

  [[nodiscard]] const ElfFile& file() const { return *file_; }
  [[nodiscard]] const ModuleOrigin& origin() const { return origin_; }
  [[nodiscard]] const DebugSearch& search() const { return search_; }
  [[nodiscard]] bool is_go() const { return file_->is_go(); }

  /// The separate debug file. None is sought for a file that has its own DWARF.
  const FoundDebugFile& debug_file();
  /// The debug file if there is one, else the file itself.
  const ElfFile& dwarf_source();
  /// Null unless it is a Go program.
  const GoTable* go_table();
  const SymbolTable& symbols();
  CfiTable& cfi();

 private:
  std::shared_ptr<const ElfFile> file_;
  ModuleOrigin origin_;
  DebugSearch search_;
  std::optional<FoundDebugFile> debug_file_;
  std::unique_ptr<ElfFile> mini_debug_file_;
  std::optional<std::unique_ptr<GoTable>> go_table_;
  std::optional<SymbolTable> symbols_;
  std::unique_ptr<CfiTable> cfi_;
};

}  // namespace pausestack::unwind
