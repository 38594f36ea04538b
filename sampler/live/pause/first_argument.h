#pragma once

#include "sampler/live/pause/capture.h"

namespace pausestack::sampler {

/// Gives a call that a stop has broken or cut short the first argument that its result has overwritten, if that can be
/// known. Nothing if it is one of the program's own signals that ends the call. `signal` is the one that the stop is
/// for.
std::optional<CallExit> recover_first_argument(CallExit exit, Capture& capture, int signal, Tracer& tracer);

}  // namespace pausestack::sampler
