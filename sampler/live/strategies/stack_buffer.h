#pragma once

#include "sampler/live/pause/capture.h"

namespace pausestack::sampler {

/// Gets ready to copy the stack of a thread that was running in the last pause, so that its stop is shorter.
///
/// With `rehearse` the kernel also makes a copy. After some milliseconds of sleep that code has left the caches, and a
/// first copy takes twice as long.
void prepare_stack_buffer(Capture& capture, bool rehearse);

}  // namespace pausestack::sampler
