#pragma once

#include "sampler/live/pause/capture.h"

namespace pausestack::sampler {

/// Where the kernel has settled what becomes of a call before the thread stops, this fills in what it takes to undo
/// that, if it is safe. The stop is left without a call if it is one of the program's own signals that ends it.
/// `signal` is the one that the stop is for.
void reconstruct_call(Capture& capture, int signal, Tracer& tracer);

}  // namespace pausestack::sampler
