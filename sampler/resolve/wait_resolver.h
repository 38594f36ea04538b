#pragma once

#include <map>
#include <span>
#include <string_view>

#include "sampler/resolve/lock_owners.h"
#include "sampler/resolve/poll_sets.h"
#include "unwind/address_space.h"

namespace pausestack::sampler {

/// Turns the evidence of a wait into its kind, its object and its owners.
class WaitResolver {
 public:
  explicit WaitResolver(HostView& host) : host_(host), lock_owners_(host), poll_sets_(host) {}

  /// So many of a stack's innermost functions can tell what a futex is.
  static constexpr size_t kTellingFunctions = 8;

  /// Nothing if the thread does not wait. `functions` are the innermost on its stack, and `time` is that of the pause.
  std::optional<report::Wait> resolve(const ThreadSnapshot& thread, const unwind::AddressSpace& space,
                                      std::span<const std::string_view> functions, Duration time);

  /// Ends a pause. The far end of a pipe can change hands, and a process gain children, while a thread sleeps through
  /// it. So this gives anew, by their threads' keys, such waits as have doubled in length.
  std::vector<std::pair<uint64_t, report::Wait>> end_pause(Duration time);

  void forget(uint64_t key) { long_waits_.erase(key); }

 private:
  struct LongWait {
    BlockedCall call;
    Waiter waiter;
    Duration since, due;
  };

  report::Wait resolve_futex(const WaitEvidence& evidence, const ThreadSnapshot& thread,
                             const unwind::AddressSpace& space, std::span<const std::string_view> functions);
  report::Wait resolve_call(const BlockedCall& call, const Waiter& waiter);
  std::vector<pid_t> find_peers(const BlockedCall& call, const Descriptor& descriptor, const Waiter& waiter,
                                report::Wait& wait);

  HostView& host_;
  LockOwners lock_owners_;
  PollSets poll_sets_;
  std::map<uint64_t, LongWait> long_waits_;
};

}  // namespace pausestack::sampler
