#pragma once

// Private to unwind/symbols: small readers over libdw's debugging information entries.
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string_view>

namespace pausestack::unwind {

/// How deep entries may nest, and how long a chain of references may be.
inline constexpr int kMaxDieDepth = 256;

/// Each of these looks through abstract origins and specifications.
inline std::string_view text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

inline std::optional<uint64_t> number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

inline std::optional<Dwarf_Die> reference_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, name, &attribute), &target) == nullptr) return std::nullopt;
  return target;
}

inline int tag_of(Dwarf_Die die) { return dwarf_tag(&die); }

template <typename Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) visit(child);
}

/// Visits [start, end) of each piece of code, but for those that the linker discarded.
template <typename Visit>
void for_each_range(Dwarf_Die die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start > 1 && start < end) visit(start, end);
  }
}

}  // namespace pausestack::unwind
