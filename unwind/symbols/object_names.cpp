#include "unwind/symbols/object_names.h"

#include <fmt/format.h>

namespace pausestack::unwind {
namespace {

constexpr int kDeepestMember = 8;
constexpr size_t kMostVariables = 256;
constexpr size_t kLongestExpression = 120;

std::optional<Dwarf_Die> bare_type_of(Dwarf_Die die) {
  std::optional<Dwarf_Die> type = reference_of(die, DW_AT_type);
  Dwarf_Die peeled;
  return type && dwarf_peel_type(&*type, &peeled) == 0 ? std::optional(peeled) : std::nullopt;
}

// 0 if unknown.
uint64_t size_of(std::optional<Dwarf_Die> type) {
  Dwarf_Word size = 0;
  return type && dwarf_aggregate_size(&*type, &size) == 0 ? size : 0;
}

// Such names are reserved for the library, whose insides mean nothing to the user.
bool is_reserved(std::string_view name) {
  return name.empty() || name.starts_with("__") ||
         (name.size() > 1 && name[0] == '_' && name[1] >= 'A' && name[1] <= 'Z');
}

// ".shards[3].lock", for the byte at `offset` in a `type`.
std::string member_path(Dwarf_Die type, uint64_t offset, int depth) {
  const std::string_view type_name = text_of(type, DW_AT_name);
  const bool is_rusts_lock = type_name.starts_with("Mutex<") || type_name.starts_with("RwLock<");
  if (depth == kDeepestMember || is_rusts_lock) return {};
  if (tag_of(type) == DW_TAG_array_type) {
    const std::optional<Dwarf_Die> element = bare_type_of(type);
    const uint64_t size = size_of(element);
    size_t dimensions = 0;
    for_each_child(type, [&](Dwarf_Die /*range*/) { ++dimensions; });
    if (!element || size == 0 || dimensions != 1) return {};
    return fmt::format("[{}]{}", offset / size, member_path(*element, offset % size, depth + 1));
  }
  std::string path;
  bool is_found = tag_of(type) == DW_TAG_union_type;
  for_each_child(type, [&](Dwarf_Die member) {
    const std::optional<uint64_t> start = number_of(member, DW_AT_data_member_location);
    const std::optional<Dwarf_Die> inner = start && !is_found ? bare_type_of(member) : std::nullopt;
    if (!start || !inner || offset - *start >= size_of(inner)) return;
    is_found = true;
    const std::string_view name = text_of(member, DW_AT_name);
    // std::array keeps its elements in such a member.
    if (name.empty() || (is_reserved(name) && tag_of(*inner) == DW_TAG_array_type)) {
      path = member_path(*inner, offset - *start, depth + 1);
    } else if (!is_reserved(name)) {
      path = fmt::format(".{}{}", name, member_path(*inner, offset - *start, depth + 1));
    }
  });
  return path;
}

void list_variables(Dwarf_Die scope, uint64_t address, int depth, std::vector<Dwarf_Die>& variables) {
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = tag_of(child);
    if (variables.size() == kMostVariables || depth > kMaxDieDepth) return;
    if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable) variables.push_back(child);
    if (tag == DW_TAG_lexical_block && dwarf_haspc(&child, address) == 1)
      list_variables(child, address, depth + 1, variables);
  });
}

std::string name_by_variable(const FrameVariables& frame, Dwarf_Die variable, uint64_t address, const Memory& memory) {
  const std::string name(text_of(variable, DW_AT_name));
  const std::optional<Dwarf_Die> type = bare_type_of(variable);
  if (!type || is_reserved(name)) return {};
  const int tag = tag_of(*type);
  if (tag != DW_TAG_pointer_type && tag != DW_TAG_reference_type && tag != DW_TAG_rvalue_reference_type) {
    const std::optional<uint64_t> start = frame.address_of(variable);
    return start && address - *start < size_of(type) ? name + member_path(*type, address - *start, 0) : "";
  }
  const std::optional<uint64_t> start = frame.read(variable, memory).integer(0, frame.architecture().word_size);
  const std::optional<Dwarf_Die> target = bare_type_of(*type);
  if (!start || !target || address - *start >= size_of(target)) return {};
  const std::string path = member_path(*target, address - *start, 0);
  if (tag != DW_TAG_pointer_type) return name + path;
  return path.starts_with('.') ? fmt::format("{}->{}", name, path.substr(1))
         : path.empty()        ? "*" + name
                               : fmt::format("(*{}){}", name, path);
}

bool is_of_a_library(Dwarf_Die function) {
  const char* file = dwarf_decl_file(&function);
  const std::string_view path = file != nullptr ? file : "";
  // In Rust's own units the path is relative.
  return path.find("/include/c++/") != std::string_view::npos || path.starts_with("/rustc/") ||
         path.starts_with("/usr/src/rustc-") || path.starts_with("library/std/src/");
}

}  // namespace

std::string name_object(const FrameVariables& variables, uint64_t address, const Memory& memory) {
  const std::vector<Dwarf_Die> functions(variables.functions().rbegin(), variables.functions().rend());
  for (const Dwarf_Die function : functions) {
    std::vector<Dwarf_Die> candidates;
    if (!is_of_a_library(function)) list_variables(function, variables.address(), 0, candidates);
    for (const Dwarf_Die variable : candidates) {
      const std::string name = name_by_variable(variables, variable, address, memory);
      if (!name.empty()) return name.substr(0, kLongestExpression);
    }
  }
  return {};
}

}  // namespace pausestack::unwind
