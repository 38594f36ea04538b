#pragma once

#include <ostream>

#include "report/findings/evidence.h"
#include "report/views/look.h"

namespace pausestack::report {

/// The longest `most` stalls, each with its time, its bounds and its stack.
void print_stalls(std::ostream& out, const Evidence& evidence, size_t most, const Look& look);

}  // namespace pausestack::report
