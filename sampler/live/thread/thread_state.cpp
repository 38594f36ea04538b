#include "sampler/live/thread/thread_state.h"

namespace pausestack::sampler {
namespace {

using thread_state::Asleep;
using thread_state::Gone;
using thread_state::InKernel;
using thread_state::InUserCode;
using thread_state::KernelWorker;
using thread_state::New;
using thread_state::Woken;

constexpr Duration kLongTimedCall = std::chrono::milliseconds(200);

bool sample_holds(const Sleep& sleep, std::optional<uint64_t> runs) { return sleep.runs && sleep.runs == runs; }

ThreadStep stay_asleep(Sleep sleep) {
  if (sleep.idle_pauses < UINT32_MAX) ++sleep.idle_pauses;
  return {Asleep{sleep}, ThreadAction::kKeepSample};
}

ThreadStep on(const ThreadState& state, const observed::Nothing& /*seen*/) {
  const auto* asleep = std::get_if<Asleep>(&state);
  return asleep != nullptr ? stay_asleep(asleep->sleep) : ThreadStep{state, ThreadAction::kInspect};
}

ThreadStep on(const ThreadState& state, const observed::RunCount& seen) {
  const auto* asleep = std::get_if<Asleep>(&state);
  if (asleep != nullptr && sample_holds(asleep->sleep, seen.runs)) return stay_asleep(asleep->sleep);
  return {state, ThreadAction::kInspect};
}

ThreadStep on(const ThreadState& state, const observed::Blocked& seen) {
  const auto* asleep = std::get_if<Asleep>(&state);
  if (asleep != nullptr && sample_holds(asleep->sleep, seen.runs)) return stay_asleep(asleep->sleep);
  return {state, ThreadAction::kCopyInPlace};
}

ThreadStep on(const ThreadState& state, const observed::Copied& seen) {
  if (seen.runs_after != seen.runs_before) return {state, ThreadAction::kInspect};
  const auto* fresh = std::get_if<New>(&state);
  const bool ran = fresh == nullptr || !fresh->was_there_at_start;
  const Sleep sleep{.runs = seen.runs_before,
                    .idle_pauses = ran ? 0U : 1U,
                    .has_ever_run = ran,
                    .waits_for_lock = seen.waits_for_lock,
                    .timed_call = seen.timed_call};
  return {Asleep{sleep}, ThreadAction::kRecordSleep};
}

ThreadStep on(const ThreadState& state, const observed::Runnable& seen) {
  const Sleep* sleep = last_sleep(state);
  if (sleep != nullptr && sample_holds(*sleep, seen.runs)) return {Woken{*sleep}, ThreadAction::kRecordWoken};
  if (sleep != nullptr && is_in_long_timed_call(state, seen.now)) {
    // The kernel adds up processor time when a thread leaves its core, and otherwise seldom more than once a tick.
    const Duration used = seen.run_time - sleep->timed_call->run_time;
    if (used == Duration()) return {Woken{*sleep}, ThreadAction::kLetCallReturn};
    if (used < kTimeToReturn) return {Woken{*sleep}, ThreadAction::kLeaveInCall};
  }
  if (std::holds_alternative<InKernel>(state)) return {state, ThreadAction::kSampleRunning};
  return {InUserCode(), ThreadAction::kSampleRunning};
}

ThreadStep on(const ThreadState& /*state*/, const observed::Sampled& seen) {
  return seen.in_call ? ThreadStep{InKernel()} : ThreadStep{InUserCode()};
}

// The stop has given it a processor, so its run count says nothing any more.
ThreadStep on(const ThreadState& /*state*/, const observed::StoppedInSleep& seen) {
  return {Asleep{{.idle_pauses = seen.ran ? 0U : 1U, .waits_for_lock = seen.waits_for_lock}}};
}

// A sleeper keeps its sample for as long as it sleeps, so it is taken again.
ThreadStep on(ThreadState state, const observed::MapOutdated& /*seen*/) {
  if (auto* asleep = std::get_if<Asleep>(&state)) asleep->sleep.runs.reset();
  return {state};
}

ThreadStep on(const ThreadState& state, const observed::Worker& seen) {
  if (seen.is_running) return {KernelWorker(), ThreadAction::kRecordWorker};
  const auto* known = std::get_if<KernelWorker>(&state);
  const bool is_unmoved = known != nullptr && known->asleep_at == seen.runs;
  return {KernelWorker{seen.runs}, is_unmoved ? ThreadAction::kKeepSample : ThreadAction::kRecordWorker};
}

ThreadStep on(const ThreadState& /*state*/, const observed::Vanished& /*seen*/) {
  return {Gone(), ThreadAction::kForget};
}

}  // namespace

ThreadStep step(const ThreadState& state, const Observation& observation) {
  if (std::holds_alternative<Gone>(state)) return {state, ThreadAction::kForget};
  return std::visit([&](const auto& seen) { return on(state, seen); }, observation);
}

const Sleep* last_sleep(const ThreadState& state) {
  if (const auto* asleep = std::get_if<Asleep>(&state)) return &asleep->sleep;
  if (const auto* woken = std::get_if<Woken>(&state)) return &woken->sleep;
  return nullptr;
}

bool is_runnable(const ThreadState& state) {
  return std::holds_alternative<Woken>(state) || std::holds_alternative<InUserCode>(state) ||
         std::holds_alternative<InKernel>(state);
}

bool is_long_idle(const ThreadState& state) {
  const auto* asleep = std::get_if<Asleep>(&state);
  return asleep != nullptr && asleep->sleep.idle_pauses >= kLongIdlePauses;
}

bool is_in_long_timed_call(const ThreadState& state, TimePoint now) {
  const Sleep* sleep = last_sleep(state);
  return sleep != nullptr && sleep->timed_call && now - sleep->timed_call->since >= kLongTimedCall;
}

}  // namespace pausestack::sampler
