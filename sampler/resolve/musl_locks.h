#pragma once

// The layouts of musl 1.2.2 to 1.2.6 on x86-64.
#include "sampler/resolve/futex_wait.h"

namespace pausestack::sampler {

/// Of a thread's id in its control block.
inline constexpr uint32_t kMuslIdOffset = 0x30;

std::optional<FutexWait> recognise_musl_object(const FutexRequest& request, const unwind::Memory& memory);

}  // namespace pausestack::sampler
