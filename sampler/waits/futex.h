#pragma once

#include <sys/types.h>

#include <cstdint>

#include "report/recording/sample.h"
#include "sampler/os/system_call.h"
#include "unwind/base/memory.h"

namespace pausestack::sampler {

/// What a futex call waits on, as far as the call and the bytes around the futex word show.
struct FutexWait {
  report::WaitKind kind = report::WaitKind::kFutex;
  uint64_t address = 0;  ///< Of the whole object.
  bool timed = false;
  bool is_shared = false;
  pid_t owner = 0;             ///< As the target knows it. 0 where none is recorded.
  uint64_t owner_address = 0;  ///< Where it is recorded.

  auto operator<=>(const FutexWait&) const = default;
  /// Whether it is a lock that can change hands while its waiter sleeps.
  [[nodiscard]] bool has_changing_owner() const { return owner_address != 0 && kind != report::WaitKind::kJoin; }

  void read_owner(const unwind::Memory& memory);
};

/// Knows glibc's objects on x86-64 by their layout, so it needs no symbols. Anything else is a plain futex.
FutexWait classify_futex(const SystemCall& call, uint64_t pc, const unwind::Architecture& architecture,
                         const unwind::Memory& live);

}  // namespace pausestack::sampler
