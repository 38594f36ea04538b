#pragma once

#include <optional>

#include "sampler/model/lock_layouts.h"
#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// A wait whose evidence is being gathered.
struct CopiedWait {
  WaitEvidence evidence;
  std::optional<OwnerWord> owner_word;

  [[nodiscard]] bool is_futex() const { return evidence.call && evidence.call->name == "futex"; }
  /// Whether it is for a lock that can change hands while its waiter sleeps.
  [[nodiscard]] bool has_changing_owner() const { return owner_word && owner_word->can_change; }
};

/// Takes the call and, for a futex, the object and its owner's id. These change as soon as another thread runs.
CopiedWait copy_wait(const WaitPoint& point, const ProcessView& process, const unwind::Memory& memory,
                     const LockLayouts& layouts);

/// Adds what the arguments of any other call point to. That stays as it is for as long as the call lasts.
void copy_arguments(const unwind::Memory& memory, WaitEvidence& evidence);

}  // namespace pausestack::sampler
