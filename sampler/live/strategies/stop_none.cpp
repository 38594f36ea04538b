#include "sampler/live/strategies/stop_none.h"

#include <cerrno>

namespace pausestack::sampler {

PauseCost StopNone::take(Pause& pause) {
  PerfRound round(pause, access_, inspection_);
  const auto inspect_and_request = [&](const Member& member) {
    Capture& capture = pause.add(member);
    if (is_running(pause.inspect(capture))) request(capture, round, pause);
  };
  ActiveThreads active;
  std::vector<Member> busy;
  for (const Member& member : pause.members()) {
    if (busy_.is_often_running(*member.thread) && probes_.find(*member.thread) != nullptr) {
      busy.push_back(member);
      continue;
    }
    const bool is_active = active.add(member);
    if (!is_active && pause.check_idle(*member.thread) == ThreadAction::kInspect) inspect_and_request(member);
  }
  for (const Member& member : active.sleeping) inspect_and_request(member);
  for (const Member& member : active.running) inspect_and_request(member);
  for (const Member& member : busy) request(pause.add(member), round, pause);
  return round.collect();
}

void StopNone::request(Capture& capture, PerfRound& round, Pause& pause) {
  if (PerfProbe* const probe = probes_.find_or_open(*capture.thread)) {
    busy_.add_running(*capture.thread);
    round.request(capture, *probe);
    if (access_ == PerfAccess::kAll) return;
    pause.notes().add(
        "Time in system calls reads too low: kernel.perf_event_paranoid lets --stop none see only user code. Set it "
        "to 1, or use sudo.");
  } else if (errno != ESRCH) {
    pause.notes().add("Some running threads could not be sampled: " + explain_perf_refusal(errno) + ".");
    capture.snapshot.failure = report::End::kNoAnswer;
  }
}

void StopNone::forget(std::span<const uint64_t> keys) {
  busy_.forget(keys);
  probes_.forget(keys);
}

}  // namespace pausestack::sampler
