#pragma once

// Private to unwind/symbols.
#include <string>
#include <unordered_map>
#include <vector>

#include "unwind/symbols/die.h"

namespace pausestack::unwind {

/// Gives functions their qualified names.
class DieNames {
 public:
  /// Empty if the entry has none.
  const std::string& function_name(Dwarf_Die function);

 private:
  std::string qualify(Dwarf_Die die, int depth);
  std::optional<Dwarf_Die> parent_of(Dwarf_Die die);

  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
};

/// Whether the function has a C++ or Rust symbol name.
bool has_mangled_name(Dwarf_Die function);

/// The line where a function's definition starts; 0 if unknown.
uint32_t first_line_of(Dwarf_Die function);

}  // namespace pausestack::unwind
