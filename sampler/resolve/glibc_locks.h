#pragma once

#include "report/recording/sample.h"
#include "sampler/model/lock_layouts.h"

namespace pausestack::sampler {

/// What a futex call waits on, as far as the call and the bytes around the futex word show.
struct FutexWait {
  report::WaitKind kind = report::WaitKind::kFutex;
  uint64_t address = 0;        ///< Of the whole object.
  uint64_t owner_address = 0;  ///< 0 where no owner is recorded.
  bool timed = false;
  bool is_shared = false;

  auto operator<=>(const FutexWait&) const = default;
};

/// Knows glibc's objects by their layout, so it needs no symbols. Anything else is a plain futex. `copy` is what
/// GlibcLocks has copied.
FutexWait classify_futex(const SystemCall& call, uint64_t pc, const unwind::Architecture& architecture,
                         const unwind::Memory& copy);

class GlibcLocks final : public LockLayouts {
 public:
  std::optional<OwnerWord> copy_object(const SystemCall& call, uint64_t pc, const unwind::Architecture& architecture,
                                       const unwind::Memory& from, unwind::CopiedMemory& to) const override;
  [[nodiscard]] std::optional<pid_t> owner_id(uint64_t thread_pointer, const unwind::Architecture& architecture,
                                              const unwind::Memory& memory) const override;
};

}  // namespace pausestack::sampler
