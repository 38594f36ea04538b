#pragma once

#include "sampler/target/watched_process.h"
#include "sampler/waits/wait_probe.h"

namespace pausestack::sampler {

/// Finds the owners of locks for one pause. One outside the process can take a search of /proc, which all of the
/// lock's waiters share.
class LockOwners {
 public:
  /// A futex wait with its owner under our ids. `waiter` is the waiting thread's tid.
  const WaitEvidence& describe(const FutexWait& futex, WatchedProcess& process, pid_t waiter);

 private:
  std::map<std::pair<pid_t, FutexWait>, WaitEvidence> known_;
};

}  // namespace pausestack::sampler
