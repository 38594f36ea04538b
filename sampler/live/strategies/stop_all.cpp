#include "sampler/live/strategies/stop_all.h"

#include "sampler/live/strategies/stack_buffer.h"

namespace pausestack::sampler {
namespace {

constexpr Duration kWaitForAll = std::chrono::milliseconds(20);

// An uninterruptible thread would not answer, and a stopped one is as a debugger would have it.
bool needs_stop_to_keep_still(LiveThread& thread) {
  const char state = thread.probe().read_state();
  return state == 'S' || state == 'R';
}

void inspect_and_stop(const Member& member, Pause& pause, StopGroup& stops) {
  Capture& capture = pause.add(member);
  prepare_stack_buffer(capture, stops.open_time() == Duration());
  const ThreadAction action = pause.inspect(capture);
  const bool is_fresh_sleeper = action == ThreadAction::kRecordSleep;
  if (is_running(action) || (is_fresh_sleeper && needs_stop_to_keep_still(*member.thread))) stops.request(capture);
}

// The kernel may have set it back to make its call again.
bool is_stopped_at(const StoppedThread& stop, const WaitPoint& point, const unwind::Architecture& architecture) {
  const uint64_t pc = stop.registers.general.get(architecture.program_counter).value_or(0);
  return stop.registers.general.get(architecture.stack_pointer) == point.sp &&
         point.pc - pc <= architecture.system_call_size;
}

}  // namespace

PauseCost StopAll::take(Pause& pause) {
  std::unordered_map<const Capture*, uint64_t> switches;
  StopGroup stops(pause, [&](Capture& capture) {
    switches[&capture] = capture.thread->probe().read_status().value_or(Status()).voluntary_switches;
  });
  ActiveThreads active;
  for (const Member& member : pause.members()) {
    const bool is_active = active.add(member);
    if (!is_active) inspect_and_stop(member, pause, stops);
  }
  for (const Member& member : active.sleeping) inspect_and_stop(member, pause, stops);
  for (const Member& member : active.running) inspect_and_stop(member, pause, stops);

  stops.gather(kWaitForAll);
  if (stops.has_stopped()) pause.read_lock_owners();
  stops.release(StopGroup::Release::kTogether);
  stops.finish();
  const PauseCost cost = stops.cost();

  for (Capture& capture : pause.captures()) {
    damage_.check(capture);
    tell_sleep_from_work(capture, switches[&capture], pause.layouts());
  }
  return cost;
}

// Our own stop wakes a sleeper, which then switches twice: to stop, and to sleep again. More than that is running.
void StopAll::tell_sleep_from_work(Capture& capture, uint64_t switches, const LockLayouts& layouts) {
  if (!capture.stop) return;
  const unwind::Architecture& architecture = capture.view().architecture();
  const auto last = disturbed_.extract(capture.thread->key());
  const bool has_stayed = last && is_stopped_at(*capture.stop, last.mapped().point, architecture) &&
                          switches - last.mapped().switches <= 2 && !has_returned_from_call(capture);
  if (has_stayed && !capture.sleeper) {
    // It was still on its way back to sleep after the last stop.
    const WaitPoint& point = last.mapped().point;
    capture.sleeper = {point, copy_wait(point, capture.view(), capture.thread->probe().memory(), layouts)};
  } else if (capture.sleeper && !is_stopped_at(*capture.stop, capture.sleeper->point, architecture)) {
    // It woke just after it was found asleep.
    capture.sleeper.reset();
    capture.snapshot.ran = true;
  }
  if (has_stayed) capture.snapshot.ran = false;
  if (capture.sleeper) disturbed_[capture.thread->key()] = {capture.sleeper->point, switches};
}

void StopAll::forget(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) disturbed_.erase(key);
}

std::vector<std::string> StopAll::closing_notes(bool /*is_real_time*/) const {
  std::vector<std::string> notes;
  damage_.add_notes(notes);
  return notes;
}

}  // namespace pausestack::sampler
