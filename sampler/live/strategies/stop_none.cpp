#include "sampler/live/strategies/stop_none.h"

#include <cerrno>

#include "sampler/live/strategies/perf_round.h"

namespace pausestack::sampler {

PauseCost StopNone::take(Pause& pause) {
  PerfRound round(pause, access_);
  const auto sample = [&](const Member& member) {
    Capture& capture = pause.add(member);
    if (!is_running(pause.inspect(capture))) return;
    if (PerfProbe* const probe = probes_.find_or_open(*member.thread)) {
      round.request(capture, *probe);
      if (access_ == PerfAccess::kAll) return;
      pause.notes().add(
          "Time in system calls reads too low: kernel.perf_event_paranoid lets --stop none see only user code. Set it "
          "to 1, or use sudo.");
    } else if (errno != ESRCH) {
      pause.notes().add("Some running threads could not be sampled: " + explain_perf_refusal(errno) + ".");
      capture.snapshot.failure = report::End::kNoAnswer;
    }
  };
  ActiveThreads active;
  for (const Member& member : pause.members()) {
    const bool is_active = active.add(member);
    if (!is_active && pause.check_idle(*member.thread) == ThreadAction::kInspect) sample(member);
  }
  for (const Member& member : active.sleeping) sample(member);
  for (const Member& member : active.running) sample(member);
  return round.collect();
}

}  // namespace pausestack::sampler
