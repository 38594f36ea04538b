#pragma once

// The layouts of glibc 2.31 to 2.43, for 64-bit programs.
#include "sampler/resolve/futex_wait.h"

namespace pausestack::sampler {

std::optional<FutexWait> recognise_glibc_object(const FutexRequest& request, const unwind::Memory& memory);

/// Copies what that needs beyond the bytes around the futex word, which `to` has already.
void copy_glibc_thread(const FutexRequest& request, const unwind::Memory& from, unwind::CopiedMemory& to);

}  // namespace pausestack::sampler
