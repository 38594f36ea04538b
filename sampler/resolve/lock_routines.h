#pragma once

#include "unwind/locks/lock_finder.h"

namespace pausestack::sampler {

/// What the table of known functions says that a function does to a lock.
unwind::LockRoutine lock_routine_of(std::string_view function);

}  // namespace pausestack::sampler
