#include "sampler/live/strategies/stop_none.h"

#include <algorithm>
#include <cerrno>

namespace pausestack::sampler {

using namespace std::chrono_literals;

PauseCost StopNone::take(Pause& pause) {
  ActiveThreads active;
  for (const Member& member : pause.members()) {
    const bool is_active = active.add(member);
    if (!is_active && pause.check_idle(*member.thread) == ThreadAction::kInspect) sample(member, pause);
  }
  for (const Member& member : active.sleeping) sample(member, pause);
  for (const Member& member : active.running) sample(member, pause);
  const TimePoint start = pause.tracer().now();
  collect(pause);
  return {.start = start, .end = pause.tracer().now()};
}

// Null on failure, with the reason in errno.
PerfProbe* StopNone::probe_for(const LiveThread& thread) {
  if (const auto known = probes_.find(thread.key()); known != probes_.end()) return known->second.get();
  std::unique_ptr<PerfProbe> probe = PerfProbe::open(thread.tid());
  if (!probe && errno == ENOMEM) {
    // Locked memory is scarce, so the buffers of threads that are not running now make way.
    std::erase_if(probes_, [&](const auto& entry) {
      return std::ranges::count(pending_, entry.second.get(), &Request::probe) == 0;
    });
    probe = PerfProbe::open(thread.tid());
  }
  return probe ? probes_.emplace(thread.key(), std::move(probe)).first->second.get() : nullptr;
}

void StopNone::sample(const Member& member, Pause& pause) {
  Capture& capture = pause.add(member);
  if (!is_running(pause.inspect(capture))) return;
  PerfProbe* const probe = probe_for(*member.thread);
  if (probe == nullptr) {
    if (errno == ESRCH) return;
    capture.snapshot.failure = report::End::kNoAnswer;
    return pause.notes().add(explain_perf_refusal(errno) + ".");
  }
  probe->arm();
  pending_.push_back({&capture, probe});
  if (probe->sees_kernel()) return;
  pause.notes().add(
      "Time in system calls reads too low: kernel.perf_event_paranoid lets --stop none see only user code. Set it to "
      "1, or "
      "use sudo.");
}

// A thread may go to sleep before its sample is taken, or be waiting for a processor.
void StopNone::collect(Pause& pause) {
  const TimePoint start = pause.tracer().now();
  while (!pending_.empty()) {
    const Duration waited = pause.tracer().now() - start;
    pause.tracer().sleep(std::clamp<Duration>(waited / 4, 30us, 1ms));
    std::vector<Request> unanswered;
    for (const Request& request : pending_) {
      ThreadSnapshot& snapshot = request.capture->snapshot;
      if (request.probe->take(snapshot.registers, snapshot.stack)) continue;
      const bool is_still_running = is_running(pause.inspect(*request.capture));
      if (is_still_running && waited < 500ms) {
        unanswered.push_back(request);
        continue;
      }
      if (is_still_running) snapshot.failure = report::End::kNoAnswer;
      request.probe->disarm();
    }
    pending_ = std::move(unanswered);
  }
}

void StopNone::forget(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) probes_.erase(key);
}

}  // namespace pausestack::sampler
