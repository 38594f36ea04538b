#include "sampler/live/strategies/running_threads.h"

#include <sched.h>

#include <algorithm>

#include "sampler/live/strategies/still_copy.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr int kDeepPauses = 200;  // After the last stack that needed it.
constexpr size_t kShallowStack = 32 << 10;
constexpr size_t kMostPreemptions = 16;  // In one pause.
constexpr Duration kBlockedRead = 1ms;   // A read that takes so long has waited, as for a fork to end.

bool has_script_frames(const ThreadSnapshot& snapshot) { return snapshot.script && snapshot.script->is_known_thread(); }

bool needs_more_than_a_sample(const Capture& capture) {
  const unwind::Architecture& architecture = capture.view().architecture();
  const unwind::CopiedMemory& stack = capture.snapshot.stack;
  const uint64_t sp = capture.snapshot.registers.get(architecture.stack_pointer).value_or(0);
  const bool is_on_second_stack = stack.size() > stack.from(sp).size() + architecture.red_zone;
  return stack.size() > kShallowStack || is_on_second_stack || has_script_frames(capture.snapshot);
}

}  // namespace

void RunningThreads::add_cost(const PauseCost& cost) {
  if (cost.end - cost.start > cost_.end - cost_.start)
    std::tie(cost_.start, cost_.end) = std::tie(cost.start, cost.end);
  cost_.held = std::max(cost_.held, cost.held);
  cost_.lost = std::max(cost_.lost, cost.lost);
}

// A thread that has been preempted since the instant was running wherever it now is, unless a call of its own has woken
// its successor. Of threads in calls, only the last to leave can have made way for us.
bool RunningThreads::read_off_core(Capture& capture, BusyThread& busy, bool has_helper_there) {
  const std::optional<Switch> departure = copy_off_core(capture, busy, pause_.budget());
  if (!departure) return false;
  if (needs_more_than_a_sample(capture)) busy.deep_pauses = kDeepPauses;
  const bool has_woken_another =
      capture.snapshot.mode == report::Mode::kKernel && !has_helper_there && departure->time != last_departure_;
  const bool is_queued = departure->time < pause_.instant() || has_woken_another;
  capture.phase = departure->phase == Phase::kAsleep ? Phase::kWoken : is_queued ? Phase::kPreempted : Phase::kOnCore;
  capture.sampled_at = departure->time;
  if (capture.phase != Phase::kOnCore) capture.snapshot.mode = report::Mode::kUnknown;
  capture.is_in_kernel = capture.snapshot.mode == report::Mode::kKernel;
  return true;
}

// A read of memory waits while the process forks, and the thread then has its core back. The helper takes the core
// again as the wait ends, when a thread that was forking is still in that call.
bool RunningThreads::read_on_its_core(Capture& capture, BusyThread& busy) {
  constexpr double kLeastKernelWork = 0.03;
  constexpr int kMostTries = 3;
  constexpr int kLately = 50;  // Pauses.
  constexpr Duration kBriefPreemption = 2ms;
  constexpr Duration kWayIntoSleep = 10us;
  const std::optional<Stat> stat = capture.thread->probe().read_stat();
  if (!stat || stat->is_real_time || !busy.switches || preemptions_ == kMostPreemptions) return false;
  ++preemptions_;
  busy.kernel_share.update(stat->user_ticks, stat->system_ticks);
  const bool only_computes = busy.kernel_share.value().value_or(1) < kLeastKernelWork;
  bool is_read = false;
  const auto job = [&](TimePoint due) {
    const TimePoint start = Clock::now();
    TimePoint last_start = start;
    const std::optional<Switch> last = busy.last_switch();
    is_read = !is_running(pause_.inspect(capture));
    for (int copies = 0; copies < kMostTries && !is_read; ++copies) {
      last_start = Clock::now();
      if (tools_.access == PerfAccess::kAll) {
        is_read = read_off_core(capture, busy, true);
      } else if (std::unique_ptr<ScriptStack> script = copy_script_off_core(capture, busy)) {
        request_sample(capture, busy, std::move(script));
        is_read = true;
      }
    }
    if (is_read && last && last->time > due) {
      // The way into a sleep is time on the core too, but no timer can preempt it. The thread also sets the core's
      // timer there, which in a virtual machine puts off a helper's that is about to fire.
      // A helper that may not preempt, though, gets the core only once the thread sleeps, however much later that is.
      const bool is_on_time = tools_.access == PerfAccess::kAll || last->time - due < kWayIntoSleep;
      if (last->phase == Phase::kAsleep && is_on_time) capture.phase = Phase::kOnCore;
      // Its own work ended at the timer's interrupt, which came somewhere between these times.
      capture.sampled_at = due + (last->time - due) / 2;
    }
    // A copy that failed was one during which the thread had its core.
    const Duration held = is_read ? Clock::now() - last_start : Duration();
    // A brief preemption is what any thread that wakes does to another. A long one is told as a hold.
    add_cost(
        {.start = start, .end = last_start, .held = held > kBriefPreemption ? held : Duration(), .lost = 2 * held});
  };
  using When = Preemption::When;
  const When when = only_computes                         ? When::kAtOnce
                    : busy.pauses_without_sleep < kLately ? When::kOutOfStep
                                                          : When::kSoon;
  tools_.preemption.run_on(stat->cpu, when, job);
  return is_read;
}

// The first tick of the timer can also be lost to an interrupt, a switch, or a host that holds up its guest. So that
// alone puts a thread in the kernel no more often than the kernel's own account of its time allows.
Duration RunningThreads::time_for_kernel(const Capture& capture, BusyThread& busy, Duration delay) const {
  constexpr double kLeastKernelShare = 0.02;
  constexpr double kLeastAllowance = 0.5;  // In samples, so that one stray tick of a young thread costs it none.
  constexpr double kMostAllowance = 20;
  constexpr double kRoomForError = 1.5;  // That account is itself sampled, at each tick, and is as often too low.
  constexpr Duration kLongerThanAnInterrupt = 300us;
  if (tools_.access == PerfAccess::kAll) return Duration::max();
  const Stat& stat = capture.thread->last_sample().stat;
  busy.kernel_share.update(stat.user_ticks, stat.system_ticks);
  // A host can hold its guest up for any time. Once the thread is really in a call, the next tick shows that.
  if (busy.kernel_share.value() == 0.0) return Duration::max();
  const double share = busy.kernel_share.value().value_or(0);
  busy.kernel_allowance = std::clamp(busy.kernel_allowance + kRoomForError * share, -kMostAllowance, kMostAllowance);
  const bool may_be_in_kernel = share >= kLeastKernelShare && busy.kernel_allowance >= kLeastAllowance;
  return may_be_in_kernel ? 2 * delay : delay + kLongerThanAnInterrupt;
}

void RunningThreads::request_sample(Capture& capture, BusyThread& busy, std::unique_ptr<ScriptStack> script) {
  ThreadSnapshot& snapshot = capture.snapshot;
  snapshot.script = std::move(script);
  PerfProbe* const probe = tools_.probes.find_or_open(*capture.thread);
  if (probe == nullptr && errno == ESRCH) {
    capture.thread->observe(observed::Vanished());  // It is exiting.
    return;
  }
  if (probe == nullptr) {
    pause_.notes().add("Some running threads could not be sampled: " + explain_perf_refusal(errno) + ".");
    snapshot.failure = report::End::kNoAnswer;
    return;
  }
  const Duration delay = round_.delay(has_script_frames(snapshot));
  PerfRound::Request request{&capture, probe, delay, time_for_kernel(capture, busy, delay), !busy.has_running_sample};
  request.has_script = has_script_frames(snapshot);
  if (busy.deep_pauses > 0 && busy.deep_registers)
    request.outer_stack = copy_outer_stack(capture, *busy.deep_registers, pause_.budget());
  round_.add(std::move(request));
  requested_.emplace_back(&capture, &busy);
}

bool RunningThreads::gains_from_helper(const Capture& capture, const BusyThread& busy) const {
  return busy.deep_pauses > 0 && (capture.process->runtimes().has_script_stacks() || tools_.access == PerfAccess::kAll);
}

bool RunningThreads::read_unseen(Capture& capture, BusyThread& busy) {
  constexpr float kLeastRunningShare = 0.03F;
  const std::optional<Switch> last = busy.last_switch();
  const bool is_worth_it = gains_from_helper(capture, busy) && busy.running.value() >= kLeastRunningShare && last &&
                           last->phase == Phase::kAsleep && preemptions_ < kMostPreemptions / 4;
  return is_worth_it && read_on_its_core(capture, busy);
}

// A read of memory waits for a call such as fork, which holds the lock that it needs. The thread was then in that call
// at every instant since `start`, so this pause stands for those too. But it has left, and has no stack to show for it.
bool RunningThreads::has_waited_for_call(Capture& capture, TimePoint start) {
  const TimePoint end = Clock::now();
  if (end - start <= kBlockedRead) return false;
  add_cost({.start = start, .end = end});
  capture.snapshot.failure = report::End::kMovedOn;
  return true;
}

void RunningThreads::read(Capture& capture, BusyThread& busy) {
  const bool has_script = capture.process->runtimes().has_script_stacks();
  if (has_script && !busy.has_running_sample) busy.deep_pauses = kDeepPauses;
  const TimePoint first_try = Clock::now();
  if (read_off_core(capture, busy, false)) return;
  // The log has that call, so a sample of it can stand in.
  if (busy.has_running_sample && has_waited_for_call(capture, first_try)) return;
  // Without its registers, a thread that queues for a core could only be waited for.
  const std::optional<Switch> last = busy.last_switch();
  const bool has_made_way = last && last->phase == Phase::kPreempted && last->time >= pause_.instant();
  if (last && last->phase != Phase::kOnCore && !has_made_way && busy.has_running_sample) {
    capture.snapshot.failure = report::End::kMovedOn;
    return;
  }
  std::unique_ptr<ScriptStack> script = has_script ? copy_script_off_core(capture, busy) : nullptr;
  if (!script && gains_from_helper(capture, busy) && read_on_its_core(capture, busy)) return;
  const TimePoint start = Clock::now();
  if (!script) script = capture.copy_moving_script();
  if (script && script->was_running() && has_waited_for_call(capture, start)) {
    capture.is_in_kernel = true;  // Nothing shows the call, so no other sample may stand in for it.
    return;
  }
  request_sample(capture, busy, std::move(script));
}

// A thread is known to have a deep stack only from a sample that is too small. That one is taken again.
void RunningThreads::collect() {
  constexpr int kMostRetakes = 3;
  std::map<Capture*, ThreadSnapshot> too_small;
  for (int retakes = 0; !requested_.empty(); ++retakes) {
    add_cost(round_.collect());
    for (const auto& [capture, busy] : std::exchange(requested_, {})) {
      ThreadSnapshot& snapshot = capture->snapshot;
      if (snapshot.failure == report::End::kInKernel) {
        tools_.has_hidden_samples = true;
        --busy->kernel_allowance;
      }
      if (has_script_frames(snapshot)) busy->deep_pauses = kDeepPauses;
      if (!capture->is_in_kernel || snapshot.failure) continue;
      const bool is_whole = capture->has_whole_stack();
      if (is_whole && !needs_more_than_a_sample(*capture)) continue;
      if (!is_whole || snapshot.stack.size() > kShallowStack) busy->deep_registers = snapshot.registers;
      if (is_whole && busy->deep_pauses == 0) continue;
      busy->deep_pauses = kDeepPauses;
      if (is_whole || retakes == kMostRetakes) continue;
      too_small[capture] = std::exchange(snapshot, {.ran = true});
      capture->is_in_kernel.reset();
      read(*capture, *busy);
    }
  }
  // It was found running, so a sleep that it has begun since must not take that sample's place.
  for (auto& [capture, snapshot] : too_small) {
    if (capture->is_in_kernel && !capture->snapshot.failure) continue;
    if (last_sleep(capture->thread->state()) != nullptr) capture->thread->observe(observed::MapOutdated());
    capture->snapshot = std::move(snapshot);
    capture->sleeper.reset();
    capture->is_in_kernel = false;
  }
}

}  // namespace pausestack::sampler
