#include "sampler/live/strategies/stop_none.h"

#include <cerrno>

namespace pausestack::sampler {
namespace {

constexpr const char* kOnlyUserCode =
    "Time in system calls reads too low: kernel.perf_event_paranoid lets --stop none see only user code. Set it to 1, "
    "or use sudo.";

}  // namespace

PauseCost StopNone::take(Pause& pause) {
  PerfRound round(pause, access_, copy_time_);
  const auto ask = [&](Capture& capture) { request(capture, round, pause); };
  for (Capture* const capture : busy_.inspect_others(pause, ask)) ask(*capture);
  return round.collect();
}

void StopNone::request(Capture& capture, PerfRound& round, Pause& pause) {
  if (PerfProbe* const probe = probes_.find_or_open(*capture.thread)) {
    busy_.add_running(*capture.thread);
    round.request(capture, *probe);
    if (access_ != PerfAccess::kAll) pause.notes().add(kOnlyUserCode);
    return;
  }
  const int refusal = errno;
  if (refusal == ESRCH) {
    capture.thread->observe(observed::Vanished());  // It is exiting.
  } else if (is_running(pause.inspect(capture))) {
    pause.notes().add("Some running threads could not be sampled: " + explain_perf_refusal(refusal) + ".");
    capture.snapshot.failure = report::End::kNoAnswer;
  }
}

void StopNone::forget(std::span<const uint64_t> keys) {
  busy_.forget(keys);
  probes_.forget(keys);
}

}  // namespace pausestack::sampler
