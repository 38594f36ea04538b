#pragma once

#include "sampler/target/watched_process.h"
#include "sampler/waits/wait_probe.h"

namespace pausestack::sampler {

/// A futex wait with its owner under our ids. `waiter` is the waiting thread's tid.
WaitEvidence describe_futex_wait(const FutexWait& futex, WatchedProcess& process, pid_t waiter);

}  // namespace pausestack::sampler
