#pragma once

#include <optional>
#include <vector>

#include "report/recording/sample.h"
#include "sampler/os/locks.h"
#include "sampler/os/system_call.h"
#include "unwind/base/memory.h"

namespace pausestack::sampler {

/// The descriptors that a poll, select or epoll waits on.
struct PolledSet {
  std::vector<std::pair<int, std::string>> first;  ///< A few, with their links in /proc.
  size_t count = 0;
  bool operator==(const PolledSet&) const = default;
};

PolledSet probe_polled(pid_t tid, const std::vector<int>& fds);

/// The part of a wait that has to be read while the thread is still in it. WaitResolver completes it later.
struct WaitEvidence {
  report::Wait wait;
  uint64_t address = 0;  ///< Of a lock or the like, whose variable a symbol may name.
  int fd = -1;           ///< `wait.object` is then its link in /proc.
  PolledSet polled;
  std::optional<FileLock> wanted_lock;
  std::optional<pid_t> child;  ///< As the target knows it; 0 for any.
};

/// The call that a sleep or poll was in before a stop turned it into restart_syscall. Other calls come back unchanged.
SystemCall see_through_restart(SystemCall call, uint64_t pc, const unwind::Architecture& architecture,
                               const unwind::Memory& memory);

/// For any call but futex. Reads the target's memory and /proc, and never its descriptors.
WaitEvidence probe_wait(pid_t tid, const SystemCall& call, const unwind::Architecture& architecture,
                        const unwind::Memory& memory);

/// Adds the wait channel and, if we may read it, the kernel's stack.
void probe_kernel(pid_t tid, report::Wait& wait);

}  // namespace pausestack::sampler
