#include "unwind/symbols/die_names.h"

#include <algorithm>

#include "unwind/symbols/demangle.h"

namespace pausestack::unwind {
namespace {

constexpr int kMaxScopes = 32;
constexpr size_t kMaxPartSize = 4096;

std::string_view linkage_name(Dwarf_Die die) {
  const std::string_view name = text_of(die, DW_AT_linkage_name);
  return name.empty() ? text_of(die, DW_AT_MIPS_linkage_name) : name;
}

// The entry that stands where the function was declared, and so has its scopes as parents.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int links = 0; links < kMaxScopes; ++links) {
    Dwarf_Attribute link;
    Dwarf_Die target;
    const bool linked = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                        dwarf_attr(&die, DW_AT_specification, &link) != nullptr;
    if (!linked || dwarf_formref_die(&link, &target) == nullptr) break;
    die = target;
  }
  return die;
}

bool is_class(int tag) { return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type; }

}  // namespace

bool has_mangled_name(Dwarf_Die function) {
  const std::string_view name = linkage_name(function);
  return name.starts_with("_Z") || name.starts_with("_R");
}

uint32_t first_line_of(Dwarf_Die function) {
  return static_cast<uint32_t>(number_of(function, DW_AT_decl_line).value_or(0));
}

const std::string& DieNames::function_name(Dwarf_Die function) {
  const auto [known, is_new] = names_.try_emplace(declaration_of(function).addr);
  if (is_new) known->second = qualify(function, 0);
  return known->second;
}

// gcc gives no linkage name to lambdas, static functions and those in anonymous namespaces.
std::string DieNames::qualify(Dwarf_Die die, int depth) {
  const int tag = tag_of(die);
  const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
  if (is_function && has_mangled_name(die)) return demangle(linkage_name(die));
  std::string name(text_of(die, DW_AT_name).substr(0, kMaxPartSize));
  if (name.empty() && tag == DW_TAG_namespace) name = "(anonymous namespace)";
  if (name.empty() && is_class(tag)) name = "{lambda}";
  if (name.empty() && tag != DW_TAG_lexical_block) return {};

  const std::optional<Dwarf_Die> parent = depth < kMaxScopes ? parent_of(declaration_of(die)) : std::nullopt;
  const std::string scope = parent ? qualify(*parent, depth + 1) : std::string();
  return scope.empty() || name.empty() ? scope + name : scope + "::" + name;
}

// Entries have no link to their parent, but it is the last one that starts before them at each level.
std::optional<Dwarf_Die> DieNames::parent_of(Dwarf_Die die) {
  Dwarf_Die scope;
  if (dwarf_diecu(&die, &scope, nullptr, nullptr) == nullptr) return std::nullopt;
  for (int depth = 0; depth < kMaxDieDepth; ++depth) {
    const auto [known, is_new] = children_.try_emplace(scope.addr);
    std::vector<Dwarf_Die>& children = known->second;
    if (is_new) for_each_child(scope, [&](Dwarf_Die child) { children.push_back(child); });
    const auto after = std::ranges::upper_bound(children, die.addr, {}, &Dwarf_Die::addr);
    if (after == children.begin()) break;
    if ((after - 1)->addr == die.addr) return depth == 0 ? std::nullopt : std::optional(scope);
    scope = *(after - 1);
  }
  return std::nullopt;
}

}  // namespace pausestack::unwind
