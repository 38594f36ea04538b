#pragma once

// Private to unwind/symbols: what the compiler says of the calls that optimised code makes.
#include "unwind/symbols/die.h"

namespace pausestack::unwind {

/// The call in `caller` that returns to `return_address`.
std::optional<Dwarf_Die> find_call_site(Dwarf_Die caller, uint64_t return_address);
/// Nothing for a call through a pointer.
std::optional<Dwarf_Die> callee_of(Dwarf_Die site);
/// The expression for where a call through a pointer goes.
std::optional<Dwarf_Attribute> target_of(Dwarf_Die site);
/// The expression for what the call passes in a register, in terms of the caller's frame.
std::optional<Dwarf_Attribute> value_passed_in(Dwarf_Die site, uint64_t reg);
/// Whether tail calls may lead from a function back to it, so that its frame need not stem from its caller's call.
bool may_reenter_by_tail_calls(Dwarf_Die function);

}  // namespace pausestack::unwind
