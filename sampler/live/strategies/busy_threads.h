#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "sampler/live/pause/pause.h"
#include "sampler/live/strategies/thread_habits.h"

namespace pausestack::sampler {

/// The threads that are often found running. They are asked for a perf sample without being inspected first, since a
/// sample that is delayed only for a running thread would lose the start of every burst of work.
class BusyThreads {
 public:
  void add_running(const LiveThread& thread) { shares_.try_emplace(thread.key()); }

  /// Inspects all the other threads of a pause, and calls `on_running` for each that is found running. Returns the busy
  /// ones. To ask them last is to ask them one right after another.
  std::vector<Capture*> inspect_others(Pause& pause, const std::function<void(Capture&)>& on_running);

  void forget(std::span<const uint64_t> keys);

 private:
  bool is_often_running(const LiveThread& thread);

  std::unordered_map<uint64_t, RunningShare> shares_;  // By key.
};

}  // namespace pausestack::sampler
