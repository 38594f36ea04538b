#pragma once

// The layouts of glibc 2.31 to 2.43 on x86-64.
#include "sampler/resolve/futex_wait.h"

namespace pausestack::sampler {

std::optional<FutexWait> recognise_glibc_object(const FutexRequest& request, const unwind::Memory& memory);

/// Copies what that needs beyond the bytes around the futex word, which `to` has already.
void copy_glibc_thread(const FutexRequest& request, const unwind::Memory& from, unwind::CopiedMemory& to);

/// Where a thread has its id. Nothing unless `block` is the control block of one of glibc's.
std::optional<OwnerWord> glibc_thread_id(uint64_t block, const unwind::Memory& memory);

}  // namespace pausestack::sampler
