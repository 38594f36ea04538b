#include "sampler/live/strategies/stop_running.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sampler/live/strategies/stack_buffer.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestSharedStop = 60us;  // How long a stopped thread waits while others are inspected.
constexpr float kLeastRunningShare = 0.05F;    // A thread that runs less of the time has too little of it to misplace.
constexpr float kSteadyRunningShare = 0.9F;

void release_now(StopGroup& stops) {
  if (stops.open_time() <= Duration()) return;
  stops.gather({});
  stops.release(StopGroup::Release::kEachAtOnce);
}

void release_if_overdue(StopGroup& stops, const Pause& pause) {
  if (stops.open_time() > kLongestSharedStop) release_now(stops);
  if (stops.open_time() == Duration()) pause.limit_priority();
}

}  // namespace

// A stop that finds a thread in a call may have been drawn there. If that is frequent the thread is preempted first,
// which gives the truth but doubles what a pause costs it.
//
// Preempting also delays the sample by 150 us or more. So the choice must not depend on what the thread is doing now,
// or just did: a sample that is delayed only for a running thread loses the start of every burst of work.
bool StopRunning::needs_preemption(const LiveThread& thread, TimePoint now) {
  const auto known = habits_.find(thread.key());
  if (known == habits_.end()) return false;
  Habits& habits = known->second;
  habits.running.add_pause(is_runnable(thread.state()));
  return habits.calls.is_high() && habits.running.value() > kLeastRunningShare && !is_long_idle(thread.state()) &&
         !is_in_long_timed_call(thread.state(), now);
}

void StopRunning::watch_before_first_stops(Pause& pause) {
  constexpr Duration kTimeToWatch = 30ms;
  bool needs_time = false;
  for (const Member& member : pause.members()) {
    pause.limit_priority();
    if (member.thread->probe().read_state() == 'R')
      needs_time |= risk_->needs_watching(Capture(member), pause.tracer().now());
  }
  if (needs_time) pause.tracer().sleep(kTimeToWatch);
}

PauseCost StopRunning::take(Pause& pause) {
  if (risk_ && !std::exchange(has_watched_, true)) watch_before_first_stops(pause);
  StopGroup stops(pause);
  if (risk_) stops.repeat_harmed_calls();
  const TimePoint start = pause.tracer().now();
  ActiveThreads active;
  std::vector<Member> calling;
  for (const Member& member : pause.members()) {
    if (needs_preemption(*member.thread, start)) {
      calling.push_back(member);
      continue;
    }
    const bool is_active = active.add(member);
    if (!is_active && pause.check_idle(*member.thread) == ThreadAction::kInspect) sample(member, pause, stops);
    release_if_overdue(stops, pause);
  }

  // In this order, no thread that is likely to be stopped waits for others to be preempted.
  const auto sample_each = [&](std::span<const Member> members) {
    for (const Member& member : members) {
      sample(member, pause, stops);
      release_if_overdue(stops, pause);
    }
  };
  sample_each(active.sleeping);
  const Duration preempted = calling.empty() ? Duration() : sample_preempted(std::move(calling), pause, stops);
  sample_each(active.running);

  stops.gather(kWaitForOthers);
  if (stops.has_stopped()) pause.read_lock_owners();
  stops.release(StopGroup::Release::kEachAtOnce);
  stops.finish();
  PauseCost cost = stops.cost();
  cost.lost += preempted;

  for (Capture& capture : pause.captures()) {
    if (!capture.stop) continue;
    const bool has_damaged_call = damage_.check(capture);
    if (risk_) risk_->add_stop(capture, has_damaged_call, cost.end);
    habits_[capture.thread->key()].calls.add_stop(capture.stop->call.has_value());
  }
  return cost;
}

Duration StopRunning::sample_preempted(std::vector<Member> members, Pause& pause, StopGroup& stops) {
  std::stable_partition(members.begin(), members.end(),
                        [](const Member& member) { return !is_runnable(member.thread->state()); });
  Preemption::Cores cores;
  for (const Member& member : members) {
    const std::optional<Stat> stat = member.thread->probe().read_stat();
    if (!stat) continue;
    member.thread->set_last_cpu(stat->cpu);
    if (!stat->is_real_time) cores[stat->cpu] |= stat->state == 'R';
  }
  const bool is_any_busy = std::ranges::any_of(cores, &Preemption::Cores::value_type::second);
  const bool does_any_sleep = std::ranges::any_of(members, [this](const Member& member) {
    return habits_.at(member.thread->key()).running.value() < kSteadyRunningShare;
  });
  if (does_any_sleep) release_now(stops);
  pause.raise_priority();
  const bool is_on_time =
      preemption_.take(cores, does_any_sleep ? Preemption::When::kOutOfStep : Preemption::When::kSoon);
  const TimePoint start = pause.tracer().now();
  for (const Member& member : members) sample(member, pause, stops);
  preemption_.give_back();
  preemptions_ += is_any_busy ? 1 : 0;
  failed_preemptions_ += is_any_busy && !is_on_time ? 1 : 0;
  // A helper's first wake-up, to set its timer, takes about as long as the preemption itself.
  return is_any_busy ? 2 * (pause.tracer().now() - start) : Duration();
}

void StopRunning::sample(const Member& member, Pause& pause, StopGroup& stops) {
  Capture& capture = pause.add(member);
  prepare_stack_buffer(capture, stops.open_time() == Duration());
  const ThreadAction action = stops.inspect(capture);
  if (!is_running(action)) return;
  const bool may_be_in_timed_call = action != ThreadAction::kSampleRunning;
  if (may_be_in_timed_call || (risk_ && !risk_->allows_stop(capture, pause.tracer().now()))) {
    capture.snapshot.script = capture.copy_moving_script();
    const bool is_in_kernel = !capture.snapshot.script && (may_be_in_timed_call || risk_->is_mostly_in_kernel(capture));
    capture.snapshot.failure = is_in_kernel ? report::End::kInKernel : report::End::kNotStopped;
    return;
  }
  stops.request(capture);
}

void StopRunning::forget(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) habits_.erase(key);
  if (risk_) risk_->forget(keys);
}

std::vector<std::string> StopRunning::closing_notes(bool is_real_time) const {
  std::vector<std::string> notes;
  if (risk_ && risk_->has_been_asked()) {
    notes.push_back(fmt::format(
        "Without perf events, a thread that may be in a call which a stop would harm has no native stack, and {}. {}.",
        risk_->describe(), cure_));
  }
  damage_.add_notes(notes);
  // Each failure can be a false sample. In real time, though, most come from long calls, where the sample is true.
  if (failed_preemptions_ > 5 + preemptions_ / (is_real_time ? 5 : 20)) {
    notes.push_back(fmt::format(
        "Time in short system calls may read too high: the sampler could not get the target's core on time. {} --stop "
        "none.",
        is_real_time ? "Use" : "Run as root, or use"));
  }
  return notes;
}

}  // namespace pausestack::sampler
