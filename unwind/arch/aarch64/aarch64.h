#pragma once

#include "unwind/base/architecture.h"

namespace pausestack::unwind {

/// x0..x30 sp pc
extern const Architecture kAarch64;

}  // namespace pausestack::unwind
