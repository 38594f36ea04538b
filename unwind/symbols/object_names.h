#pragma once

// Private to unwind/symbols.
#include <string>

#include "unwind/symbols/frame_variables.h"

namespace pausestack::unwind {

/// An expression for the object that covers `address`, in terms of a frame's variables: "to->mutex", "shards[3].lock".
/// Empty if there is none.
std::string name_object(const FrameVariables& variables, uint64_t address, const Memory& memory);

}  // namespace pausestack::unwind
