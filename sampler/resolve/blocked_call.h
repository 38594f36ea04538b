#pragma once

#include <optional>
#include <vector>

#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// The descriptors that a poll, select or epoll waits on.
struct PolledSet {
  std::vector<Descriptor> first;  ///< A few.
  size_t count = 0;
  bool operator==(const PolledSet&) const = default;
};

/// A wait as far as the call alone shows it, and what is left to ask the host.
struct BlockedCall {
  report::Wait wait;
  std::optional<Descriptor> descriptor;  ///< Only if it is known what it leads to.
  std::optional<int> epoll;
  PolledSet polled;
  std::optional<FileLock> wanted_lock;
  std::optional<pid_t> child;  ///< As the target knows it; 0 for any.

  /// Whether other processes may be at the other end.
  [[nodiscard]] bool may_have_peers() const { return child || descriptor || polled.count == 1; }
};

/// kTerminal or kInput, if a descriptor that is read from is one of those.
report::FarEnd input_kind(const Descriptor& descriptor);

/// For any call but futex. `evidence.call` must be set.
BlockedCall read_blocked_call(const WaitEvidence& evidence, const unwind::Architecture& architecture);

}  // namespace pausestack::sampler
