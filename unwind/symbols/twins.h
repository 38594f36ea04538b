#pragma once

// Private to unwind/symbols. Twins are functions with the same code, of which a linker or compiler has kept one copy.
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "unwind/elf/symbol_table.h"
#include "unwind/symbols/die_names.h"

namespace pausestack::unwind {

/// The names of the twins at an address. Empty if there is one function, by however many names.
std::vector<std::string> twin_names(const SymbolTable& symbols, uint64_t address);

/// A function as its source has it, whether or not its own code was kept.
struct Definition {
  Dwarf_Die unit, function;
  uint32_t end_line;  ///< Where the next function in its file starts.
};
std::optional<Definition> find_definition(std::span<const Dwarf_Die> units, const std::string& name, DieNames& names);

/// The line table has rows of every twin at their common addresses. Null if none of them is in this one's lines.
Dwarf_Line* find_own_row(Definition definition, uint64_t address);

}  // namespace pausestack::unwind
