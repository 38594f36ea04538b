#include "sampler/live/strategies/stop_auto.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

namespace pausestack::sampler {

void StopAuto::prepare(LiveThread& thread) {
  if (thread.probe().read_state() == 'R') probes_.find_or_open(thread);
}

PauseCost StopAuto::take(Pause& pause) {
  PerfRound round(pause, access_, copy_time_);
  deep_stacks_.count_pause();
  std::vector<Capture*> deep;
  std::vector<Capture*> busy;
  for (Capture* const capture : busy_.inspect_others(pause, [&](Capture& running) { request(running, round); }))
    (deep_stacks_.is_watched(*capture->thread) ? deep : busy).push_back(capture);
  for (Capture* const capture : deep_stacks_.sample(deep, pause)) busy.push_back(capture);
  for (Capture* const capture : busy) request(*capture, round);
  PauseCost cost = round.collect();

  complete_stacks(pause);
  const PauseCost stops = stop_if_safe(pause);
  const Duration preempted = deep_stacks_.take_time();
  cost.held = std::max(stops.held, preempted);
  cost.lost += stops.lost + 2 * preempted;
  if (stops.end > stops.start) cost.end = stops.end;
  return cost;
}

// The first tick of the timer can also be lost to an interrupt, a switch, or a host that holds up its guest. So that
// alone puts a thread in the kernel no more often than the kernel's own account of its time allows.
Duration StopAuto::patience_for(const Capture& capture, const PerfRound& round) {
  constexpr double kLeastKernelShare = 0.02;
  constexpr double kLeastAllowance = 0.5;  // In samples, so that one stray tick of a young thread costs it none.
  constexpr double kMostAllowance = 20;
  constexpr Duration kLongerThanAnInterrupt = std::chrono::milliseconds(20);
  if (access_ == PerfAccess::kAll) return Duration::max();
  const double share = risk_.kernel_share(capture).value_or(0);
  double& allowance = kernel_allowance_[capture.thread->key()];
  allowance = std::clamp(allowance + share, -kMostAllowance, kMostAllowance);
  return share >= kLeastKernelShare && allowance >= kLeastAllowance ? round.second_tick() : kLongerThanAnInterrupt;
}

void StopAuto::request(Capture& capture, PerfRound& round) {
  busy_.add_running(*capture.thread);
  if (PerfProbe* const probe = probes_.find_or_open(*capture.thread))
    return round.request(capture, *probe, patience_for(capture, round));
  if (errno == ESRCH) {
    capture.thread->observe(observed::Vanished());  // It is exiting.
    return;
  }
  refusal_ = errno;
  to_stop_.push_back(&capture);
}

void StopAuto::complete_stacks(Pause& pause) {
  for (Capture& capture : pause.captures()) {
    if (capture.snapshot.failure == report::End::kInKernel) {
      has_hidden_samples_ = true;
      --kernel_allowance_[capture.thread->key()];
    }
    if (!capture.is_in_kernel || capture.snapshot.failure) continue;
    if (!capture.has_moving_python() && is_whole_stack(capture.stack_request(0), capture.snapshot.stack)) continue;
    if (access_ != PerfAccess::kAll) {
      to_stop_.push_back(&capture);
    } else if (deep_stacks_.watch(*capture.thread)) {
      deep_stacks_.retake(capture, pause);
    } else if (errno != ESRCH) {
      pause.notes().add("Some stacks were cut at 64 KiB: " + explain_perf_refusal(errno) + ".");
    }
  }
}

PauseCost StopAuto::stop_if_safe(Pause& pause) {
  if (to_stop_.empty()) return {};
  const std::vector<Capture*> captures = std::exchange(to_stop_, {});
  StopGroup stops(pause);
  for (Capture* const capture : captures) {
    const bool has_sample = capture->is_in_kernel.has_value();
    const ThreadAction action = has_sample ? ThreadAction::kSampleRunning : stops.inspect(*capture);
    if (!is_running(action)) continue;
    if (action == ThreadAction::kSampleRunning && risk_.allows_stop(*capture, pause.tracer().now())) {
      stops.request(*capture);
      if (has_sample) capture->snapshot.failure.reset();
    } else if (!has_sample) {
      capture->snapshot.failure = report::End::kInKernel;
    }
  }
  stops.finish();
  for (Capture* const capture : captures) risk_.add_stop(*capture, damage_.check(*capture), pause.tracer().now());
  return stops.cost();
}

void StopAuto::forget(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) kernel_allowance_.erase(key);
  busy_.forget(keys);
  probes_.forget(keys);
  deep_stacks_.forget(keys);
  risk_.forget(keys);
}

std::vector<std::string> StopAuto::closing_notes(bool /*is_real_time*/) const {
  constexpr std::string_view kCure = "Use sudo, or `sysctl kernel.perf_event_paranoid=1`";
  std::vector<std::string> notes;
  if (refusal_ != 0) {
    notes.push_back(fmt::format("Some threads were stopped, or left without a stack, and {}. {}.", risk_.describe(),
                                explain_perf_refusal(refusal_)));
  } else if (risk_.has_been_asked()) {
    notes.push_back(fmt::format("Stacks that are too large for perf were cut, or read in a stop, and {}. {}.",
                                risk_.describe(), kCure));
  }
  if (has_hidden_samples_ && access_ != PerfAccess::kAll)
    notes.push_back(
        fmt::format("Time in the kernel has no stack, as perf may not see there. {}; or --stop running, at some risk "
                    "to the target.",
                    kCure));
  damage_.add_notes(notes);
  return notes;
}

}  // namespace pausestack::sampler
