#pragma once

#include <span>
#include <unordered_map>

#include "sampler/live/strategies/thread_habits.h"
#include "sampler/live/thread/live_thread.h"

namespace pausestack::sampler {

/// The threads that are often found running. They are asked for a perf sample without being inspected first, since a
/// sample that is delayed only for a running thread would lose the start of every burst of work.
class BusyThreads {
 public:
  void add_running(const LiveThread& thread) { shares_.try_emplace(thread.key()); }

  /// To be asked once in each pause.
  bool is_often_running(const LiveThread& thread) {
    constexpr float kLeastShare = 0.02F;
    const auto known = shares_.find(thread.key());
    if (known == shares_.end()) return false;
    const bool was_running = is_runnable(thread.state());
    known->second.add_pause(was_running);
    const Sleep* sleep = last_sleep(thread.state());
    const bool is_idle = sleep != nullptr && sleep->idle_pauses >= kLongIdlePauses;
    return was_running || (!is_idle && known->second.value() > kLeastShare);
  }

  void forget(std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) shares_.erase(key);
  }

 private:
  std::unordered_map<uint64_t, RunningShare> shares_;  // By key.
};

}  // namespace pausestack::sampler
