#pragma once

#include <ctime>
#include <map>
#include <optional>

#include "sampler/live/thread/live_thread.h"

namespace pausestack::sampler {

/// Spares a process's many dormant threads their check in every pause.
///
/// The process's CPU clock, less the time of its other threads, stands still unless one of them has run. Then all are
/// checked. That misses a thread which woke less than a tick of the scheduler ago, so after one has woken, all are
/// checked in every pause for some time.
class DormantThreads {
 public:
  explicit DormantThreads(pid_t pid);

  /// Marks the threads that the next pause may pass over.
  void plan_pause(std::map<pid_t, LiveThread>& threads);

 private:
  [[nodiscard]] Duration read_clock() const;
  bool may_have_run(std::map<pid_t, LiveThread>& threads);

  std::optional<clockid_t> clock_;
  std::optional<Duration> most_time_;  // Of the dormant threads together, when all were last checked.
  size_t count_ = 0;
  uint64_t pauses_ = 0, wary_until_ = 0;
};

}  // namespace pausestack::sampler
