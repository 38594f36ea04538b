#pragma once

#include <ostream>

#include "report/views/frame_table.h"

namespace pausestack::report {

/// Prints a sample's stack, innermost frame first, with library frames folded and recursion collapsed.
void print_stack(std::ostream& out, const Places& places, const Sample& sample, const Look& look);

/// Why a stack is incomplete, in words.
std::string_view end_text(End end);

}  // namespace pausestack::report
