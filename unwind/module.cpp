#include "unwind/module.h"

#include "unwind/cfi/cfi_table.h"
#include "unwind/elf/decompress.h"

namespace pausestack::unwind {

Module::Module(std::shared_ptr<const ElfFile> file, ModuleOrigin origin, DebugSearch search)
    : file_(std::move(file)), origin_(std::move(origin)), search_(std::move(search)) {}

Module::~Module() = default;

const FoundDebugFile& Module::debug_file() {
  if (!debug_file_) {
    debug_file_ =
        file_->section(".debug_info") != nullptr ? FoundDebugFile() : find_debug_file(*file_, origin_, search_);
  }
  return *debug_file_;
}

const ElfFile& Module::dwarf_source() { return debug_file().file ? *debug_file().file : *file_; }

const GoTable* Module::go_table() {
  if (!go_table_) go_table_ = is_go() ? GoTable::find(*file_) : nullptr;
  return go_table_->get();
}

const SymbolTable& Module::symbols() {
  if (symbols_) return *symbols_;
  std::vector<const ElfFile*> files = {file_.get()};
  if (debug_file().file) {
    files.push_back(debug_file().file.get());
  } else if (const Section* packed = file_->section(".gnu_debugdata")) {
    mini_debug_file_ = ElfFile::from_memory(expand_xz(packed->bytes));
    if (mini_debug_file_) files.push_back(mini_debug_file_.get());
  }
  return symbols_.emplace(files, file_->section(".symtab") == nullptr ? go_table() : nullptr);
}

CfiTable& Module::cfi() {
  if (!cfi_)
    cfi_ = std::make_unique<CfiTable>(
        *file_, [this]() -> const ElfFile& { return dwarf_source(); }, go_table());
  return *cfi_;
}

}  // namespace pausestack::unwind
