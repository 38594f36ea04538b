#pragma once

#include "report/recording/recording.h"

namespace pausestack::report {

/// The frame that names what a thread has asked of the kernel, such as `write`. That is a stack's innermost, but for
/// the C library's helpers: from 2.41 on, glibc makes every call that can be cancelled from the same three.
Id wrapper_frame(const Recording& recording, Id stack);

}  // namespace pausestack::report
