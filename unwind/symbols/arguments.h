#pragma once

// Private to unwind/symbols.
#include <vector>

#include "unwind/symbols/dwarf_index.h"
#include "unwind/symbols/symbolizer.h"

namespace pausestack::unwind {

/// Finds where each parameter of each call in `scopes` is, and shows its value. Innermost call first.
std::vector<std::vector<Argument>> read_arguments(const DwarfIndex::Scopes& scopes, const ArgumentContext& context);

}  // namespace pausestack::unwind
