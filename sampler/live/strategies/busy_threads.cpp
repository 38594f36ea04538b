#include "sampler/live/strategies/busy_threads.h"

namespace pausestack::sampler {

// To be asked once in each pause.
bool BusyThreads::is_often_running(const LiveThread& thread) {
  constexpr float kLeastShare = 0.02F;
  const auto known = shares_.find(thread.key());
  if (known == shares_.end()) return false;
  const bool was_running = is_runnable(thread.state());
  known->second.add_pause(was_running);
  return was_running || (!is_long_idle(thread.state()) && known->second.value() > kLeastShare);
}

std::vector<Capture*> BusyThreads::inspect_others(Pause& pause, const std::function<void(Capture&)>& on_running) {
  const auto look_at = [&](const Member& member) {
    Capture& capture = pause.add(member);
    if (is_running(pause.inspect(capture))) on_running(capture);
  };
  ActiveThreads active;
  std::vector<Capture*> busy;
  for (const Member& member : pause.members()) {
    if (is_often_running(*member.thread)) {
      busy.push_back(&pause.add(member));
      continue;
    }
    const bool is_active = active.add(member);
    if (!is_active && pause.check_idle(*member.thread) == ThreadAction::kInspect) look_at(member);
  }
  for (const Member& member : active.sleeping) look_at(member);
  for (const Member& member : active.running) look_at(member);
  return busy;
}

void BusyThreads::forget(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) shares_.erase(key);
}

}  // namespace pausestack::sampler
