#include "unwind/symbols/twins.h"

#include <algorithm>
#include <set>

#include "unwind/symbols/demangle.h"

namespace pausestack::unwind {
namespace {

// C gives one function several names by making some of them weak or reserved.
bool marks_alias(const Symbol& symbol) {
  const bool is_mangled = symbol.name.starts_with("_Z") || symbol.name.starts_with("_R");
  return !is_mangled && (symbol.is_weak || symbol.name.starts_with('_'));
}

void list_definitions(Dwarf_Die scope, int depth, std::vector<Dwarf_Die>& functions) {
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = tag_of(child);
    if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration) == 0) functions.push_back(child);
    if (tag == DW_TAG_namespace && depth < kMaxDieDepth) list_definitions(child, depth + 1, functions);
  });
}

// dwarf_decl_file takes file 0 for none, though from version 5 on it is the unit's own.
std::string_view file_of(Dwarf_Die unit, Dwarf_Die function) {
  Dwarf_Files* files = nullptr;
  const std::optional<uint64_t> index = number_of(function, DW_AT_decl_file);
  const bool has_files = index && dwarf_getsrcfiles(&unit, &files, nullptr) == 0;
  const char* name = has_files ? dwarf_filesrc(files, *index, nullptr, nullptr) : nullptr;
  return name != nullptr ? name : "";
}

}  // namespace

std::vector<std::string> twin_names(const SymbolTable& symbols, uint64_t address) {
  constexpr size_t kMostTwins = 4096;
  const Symbol* symbol = symbols.find(address);
  if (symbol == nullptr || !symbol->is_code) return {};
  const std::span<const Symbol> others = symbols.others_at(*symbol);
  if (others.empty() || marks_alias(*symbol) || std::ranges::any_of(others, marks_alias)) return {};
  std::set<std::string> names = {demangle(symbol->name)};
  for (const Symbol& other : others.first(std::min(others.size(), kMostTwins))) {
    if (other.size == symbol->size && other.name.find(".localalias") == std::string_view::npos)
      names.insert(demangle(other.name));
  }
  return names.size() > 1 ? std::vector(names.begin(), names.end()) : std::vector<std::string>();
}

std::optional<Definition> find_definition(std::span<const Dwarf_Die> units, const std::string& name, DieNames& names) {
  for (const Dwarf_Die unit : units) {
    std::vector<Dwarf_Die> functions;
    list_definitions(unit, 0, functions);
    const auto found = std::ranges::find_if(functions, [&](Dwarf_Die function) {
      return name.find(text_of(function, DW_AT_name)) != std::string::npos && names.function_name(function) == name;
    });
    if (found == functions.end()) continue;
    Definition definition{unit, *found, UINT32_MAX};
    for (const Dwarf_Die other : functions) {
      if (first_line_of(other) > first_line_of(*found) && file_of(unit, other) == file_of(unit, *found))
        definition.end_line = std::min(definition.end_line, first_line_of(other));
    }
    return definition;
  }
  return std::nullopt;
}

Dwarf_Line* find_own_row(Definition definition, uint64_t address) {
  Dwarf_Lines* rows = nullptr;
  size_t count = 0;
  if (dwarf_getsrc_die(&definition.unit, address) == nullptr || dwarf_getsrclines(&definition.unit, &rows, &count) != 0)
    return nullptr;
  const auto address_at = [rows](size_t index) {
    Dwarf_Addr row_address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &row_address);
    return row_address;
  };
  size_t end = 0;
  while (end < count && address_at(end) <= address) ++end;
  const std::string_view file = file_of(definition.unit, definition.function);
  for (size_t index = end; index > 0 && address_at(index - 1) == address_at(end - 1); --index) {
    Dwarf_Line* const row = dwarf_onesrcline(rows, index - 1);
    const char* const row_file = dwarf_linesrc(row, nullptr, nullptr);
    int line = 0;
    bool is_end = false;
    dwarf_lineno(row, &line);
    dwarf_lineendsequence(row, &is_end);
    const bool is_within = static_cast<uint32_t>(line) >= first_line_of(definition.function) &&
                           static_cast<uint32_t>(line) < definition.end_line;
    if (!is_end && is_within && row_file != nullptr && row_file == file) return row;
  }
  return nullptr;
}

}  // namespace pausestack::unwind
