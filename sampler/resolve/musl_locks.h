#pragma once

// The layouts of musl 1.2.2 to 1.2.6, for 64-bit programs.
#include "sampler/resolve/futex_wait.h"

namespace pausestack::sampler {

std::optional<FutexWait> recognise_musl_object(const FutexRequest& request, const unwind::Memory& memory);

}  // namespace pausestack::sampler
