#pragma once

// Private to unwind/symbols.
#include <vector>

#include "unwind/symbols/frame_variables.h"

namespace pausestack::unwind {

/// Shows the value of each parameter of each call in a frame. Innermost call first.
std::vector<std::vector<Argument>> read_arguments(const FrameVariables& variables, const FrameContext& context);

}  // namespace pausestack::unwind
