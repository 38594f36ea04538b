#pragma once

#include <sys/types.h>

#include "unwind/address_space.h"
#include "unwind/walk/raw_stack.h"

namespace pausestack::unwind {

/// Walks the live stack of `tid` with libunwind-ptrace. The calling thread must be holding it in a ptrace stop.
RawStack walk_with_libunwind(pid_t tid, const AddressSpace& space);

}  // namespace pausestack::unwind
