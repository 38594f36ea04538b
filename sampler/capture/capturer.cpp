#include "sampler/capture/capturer.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "sampler/capture/interrupted_call.h"
#include "sampler/capture/stack_copy.h"
#include "sampler/os/process_memory.h"
#include "sampler/target/leak_check.h"
#include "sampler/target/refusal.h"
#include "unwind/walk/libunwind_walker.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestSharedHold = 60us;  // How long a stopped thread waits while others are looked at.
constexpr Duration kGrace = 200us;             // How long it waits for others to stop.
constexpr Duration kLongWait = 200ms;
constexpr Duration kStragglerStep = 20ms;
constexpr Duration kStragglerLimit = 500ms;
// A plain stop that finds a thread in a call may have been drawn there. One such stop in this many is let pass; beyond
// that the thread's core is held first, which is true but doubles what a pause costs it.
constexpr uint32_t kStopsPerDoubt = 100;
constexpr float kLeastBusy = 0.05F;  // A thread that runs less of the time has too little of it to misplace.
constexpr float kBusyMemory = 64;    // Pauses.
constexpr uint32_t kLongIdle = 50;   // Pauses.
constexpr size_t kMostLocksInHold = 16;
constexpr int kMostWaysGiven = 4;
constexpr size_t kMostNotes = 20;

bool waits_for_owner(const WatchedThread& thread) { return thread.futex && thread.futex->has_changing_owner(); }

bool is_in_long_wait(const WatchedThread& thread) {
  return thread.fragile_since && Clock::now() - *thread.fragile_since >= kLongWait;
}

// Holding a core puts the look off. So this must not depend on what the thread is doing now, or just did: a look that
// is put off only for a running thread loses the start of every burst of work.
bool needs_core_held(const WatchedThread& thread) {
  return thread.doubt > kStopsPerDoubt && thread.busy > kLeastBusy && thread.idle_pauses < kLongIdle &&
         !is_in_long_wait(thread);
}

// An uninterruptible thread would not answer, and a stopped one is as a debugger would have it.
bool needs_stop_to_hold_still(WatchedThread& thread) {
  const char state = thread.read_state();
  return state == 'S' || state == 'R';
}

// The check runs at exit, so nearly always from the main thread.
bool may_meet_leak_check(const Look& look) {
  const pid_t pid = look.process->pid();
  const pid_t tid = look.thread->tid();
  return look.image().may_check_for_leaks() &&
         ((tid != pid && is_checking_for_leaks(pid, pid)) || is_checking_for_leaks(pid, tid));
}

// False if the look shows nothing new: the same wait, for no owner or for one that lives in the same process.
bool settle_owner(Look& look, LockOwners& owners) {
  const report::Wait& wait = owners.describe(*look.futex, *look.process, look.thread->tid()).wait;
  const bool is_inside = !wait.owner_exited && !wait.owners.empty() && wait.owners.front().pid == look.process->pid();
  // A waiter that was woken since its look may have the lock by now.
  if (is_inside && wait.owners.front().tid == look.thread->tid() && !is_unmoved(*look.thread)) look.futex->owner = 0;
  return !look.snapshot.has_same_stack || look.futex != look.thread->futex || (look.futex->owner != 0 && !is_inside);
}

}  // namespace

PauseCapture Capturer::capture(Tracer& tracer, bool checks_idle, PauseTiming& timing) {
  PauseCapture capture{.gone = processes_.update()};
  shares_core_ = has_lock_owners_ = false;
  cores_held_ = {};
  ways_to_give_ = options_.stop == StopMode::kRunning ? kMostWaysGiven : 0;
  {
    Pause pause(tracer);
    look_at_active_threads(pass_over_idle_threads(checks_idle, pause), pause);
    if (options_.stop == StopMode::kAll) pause.gather(Clock::now() + kStragglerStep, false);
    release_stopped(pause, kGrace);
    wait_for_stragglers(pause);
    const TimePoint now = Clock::now();
    perf_.collect();
    timing = {pause.first_request().value_or(now),
              options_.stop == StopMode::kNone ? Clock::now()
              : pause.first_request()          ? pause.last_release()
                                               : now,
              pause.longest_hold(), pause.longest_loss() + cores_held_, shares_core_};
  }
  if (!has_lock_owners_) read_lock_owners();
  finish(capture, timing.busy_cpus);
  capture.pause.held_us = std::chrono::duration<float, std::micro>(timing.held).count();
  return capture;
}

// Threads that have been idle come first, so that those likely to be running are stopped last and together.
Capturer::Active Capturer::pass_over_idle_threads(bool checks_idle, Pause& pause) {
  Active active;
  for (auto& [pid, process] : processes_.processes()) {
    if (process.is_denied()) note(fmt::format("Process {} could not be sampled: {}.", pid, explain_refusal(pid)));
    if (process.image() == nullptr) continue;
    for (auto& [tid, thread] : process.threads()) {
      thread.busy += ((thread.was_running ? 1.0F : 0.0F) - thread.busy) / kBusyMemory;
      // A run count does not show that a thread has been woken and is queueing. That takes a second read.
      const bool may_be_woken = thread.has_run && thread.idle_pauses < kLongIdle;
      if (needs_core_held(thread)) {
        active.calling.emplace_back(&process, &thread);
      } else if (thread.was_running) {
        active.running.emplace_back(&process, &thread);
      } else if (waits_for_owner(thread) || (thread.idle_pauses == 0 && !thread.is_new)) {
        active.sleeping.emplace_back(&process, &thread);
      } else if (options_.stop == StopMode::kAll ||
                 ((checks_idle || thread.is_new) && (may_be_woken || !is_unmoved(thread)))) {
        look_at({&process, &thread}, pause);
      } else if (thread.idle_pauses++ == kLongIdle) {
        thread.close_spare_files();
      }
      release_if_overdue(pause);
    }
  }
  return active;
}

// In this order, no thread that is likely to be stopped waits for the cores to be taken.
void Capturer::look_at_active_threads(const Active& active, Pause& pause) {
  const auto look_plainly = [&](std::span<const Member> members) {
    for (const Member& member : members) {
      look_at(member, pause);
      release_if_overdue(pause);
    }
  };
  look_plainly(active.sleeping);
  if (!active.calling.empty()) look_with_cores_held(active.calling, pause);
  look_plainly(active.running);
}

void Capturer::look_with_cores_held(std::vector<Member> members, Pause& pause) {
  std::stable_partition(members.begin(), members.end(),
                        [](const Member& member) { return !member.second->was_running; });
  CoreHold::Cores cores;
  for (const auto& [process, thread] : members) {
    const std::optional<Stat> stat = thread->read_stat();
    if (!stat) continue;
    thread->stat.cpu = stat->cpu;
    cores[stat->cpu] |= stat->state == 'R';
  }
  const bool is_any_busy = std::ranges::any_of(cores, &CoreHold::Cores::value_type::second);
  core_holds_ += is_any_busy ? 1 : 0;
  failed_core_holds_ += cores_.take(cores) ? 0 : 1;
  const TimePoint start = Clock::now();
  for (const Member& member : members) look_at(member, pause);
  cores_.give_back();
  // A holder's first wake-up, to set its timer, takes about as long as the hold.
  if (is_any_busy) cores_held_ = 2 * (Clock::now() - start);
}

// A thread on its first run after a long wait may not have left the call yet. It is given a moment to, which costs its
// shares at most kWayOut in every kLongWait. A pause does so only for a few threads, as it puts off the rest.
Sight Capturer::look_with_care(Look& look, Pause& pause) {
  constexpr Duration kWayOut = 200us;
  WatchedThread& thread = *look.thread;
  const std::optional<uint64_t> asleep_at = thread.asleep_at;
  const Sight sight = read_if_asleep(look);
  if (sight != Sight::kRunning || ways_to_give_ == 0 || !asleep_at || !is_in_long_wait(thread) ||
      thread.run_count() > *asleep_at + 2) {
    return sight;
  }
  --ways_to_give_;
  pause.gather(Clock::now() + kGrace, !shares_core_);
  release_stopped(pause, {});
  std::this_thread::sleep_for(kWayOut);
  return read_if_asleep(look);
}

void Capturer::look_at(const Member& member, Pause& pause) {
  WatchedThread& thread = *member.second;
  Look& look = looks_.emplace_back(Look{member.first, &thread, {.ran = true}});
  if (thread.was_running && options_.stop != StopMode::kNone) {
    look.spare = prepare_stack_copy(thread.stack_size, !pause.is_holding());
    look.snapshot.stack.reserve();
  }
  switch (look_with_care(look, pause)) {
    case Sight::kWoken:
      look.snapshot.has_same_stack = true;
      return;
    case Sight::kGone:
      thread.is_gone = true;
      return looks_.pop_back();
    case Sight::kUnmoved:
      ++thread.idle_pauses;
      if (!waits_for_owner(thread)) return looks_.pop_back();
      look.snapshot.has_same_stack = true;
      look.snapshot.ran = false;
      look.futex = thread.futex;
      look.asleep = BlockedState();
      return;
    case Sight::kAsleep:
      if (options_.stop == StopMode::kAll && needs_stop_to_hold_still(thread)) stop(look, pause);
      return;
    case Sight::kRunning:
      if (options_.stop != StopMode::kNone) return stop(look, pause);
      if (const std::optional<std::string> problem = perf_.request(look)) note(*problem);
      return;
  }
}

void Capturer::stop(Look& look, Pause& pause) {
  WatchedThread& thread = *look.thread;
  if (may_meet_leak_check(look)) {
    if (!look.asleep) look.snapshot.failure = report::End::kTraced;
    return;
  }
  const bool was_holding = pause.is_holding();
  const int error =
      pause.request({thread.tid(), looks_.size() - 1, thread.tid() == look.process->pid(), look.asleep.has_value()},
                    [&thread] { return thread.run_count().has_value(); });
  if (error == 0) {
    if (!was_holding) holding_since_ = Clock::now();
    shares_core_ |= !look.asleep && (thread.stat.cpu == sched_getcpu() || thread.stat.cpu < 0);
    return;
  }
  // A thread that is exiting gives EPERM too.
  const std::optional<Status> status = thread.read_status();
  if (look.asleep || error == ESRCH || !status || thread.read_stat().value_or(Stat()).image[0] == 0) return;
  look.snapshot.failure = status->tracer != 0 ? report::End::kTraced : report::End::kNoAnswer;
  if (status->tracer == 0)
    note(fmt::format("Running threads could not be stopped: {}.", explain_refusal(look.process->pid())));
}

// Read while the running threads are stopped, an owner and its stack belong to the same instant.
void Capturer::read_lock_owners() {
  std::array<const Look*, kMostLocksInHold> known{};
  size_t count = 0;
  for (Look& look : looks_) {
    if (!look.futex || !look.futex->has_changing_owner()) continue;
    const auto is_same = [&](const Look* other) {
      return other->process == look.process && other->futex->owner_address == look.futex->owner_address;
    };
    if (const auto* same = std::find_if(known.begin(), known.begin() + count, is_same); same != known.begin() + count) {
      look.futex->owner = (*same)->futex->owner;
    } else if (count < known.size()) {
      look.futex->read_owner(ThreadMemory(look.thread->tid()));
      known.at(count++) = &look;
    } else if (look.snapshot.has_same_stack) {
      look.futex->read_owner(ThreadMemory(look.thread->tid()));
    }
  }
  has_lock_owners_ = true;
}

void Capturer::read_stopped(const StoppedThread& thread) {
  Look& look = looks_[thread.tag];
  ThreadSnapshot& snapshot = look.snapshot;
  look.stop = thread;
  snapshot.registers = thread.registers;
  snapshot.stack.clear();
  if (options_.use_libunwind) snapshot.walked = unwind::walk_with_libunwind(thread.tid, *look.image().space());
  copy_stack({look.image(), ThreadMemory(thread.tid), snapshot.registers, thread.thread_pointer,
              look.process->threads().size()},
             std::move(look.spare), snapshot.stack);
  if (options_.with_arguments) snapshot.vector_registers = Pause::vector_registers(thread.tid);
  if (options_.stop == StopMode::kAll) look.switches = look.thread->read_status().value_or(Status()).voluntary_switches;
}

void Capturer::release_if_overdue(Pause& pause) {
  if (pause.is_holding() && options_.stop != StopMode::kAll && Clock::now() - holding_since_ > kLongestSharedHold)
    release_stopped(pause, {});
}

void Capturer::release_stopped(Pause& pause, Duration patience) {
  pause.gather(Clock::now() + patience, !shares_core_);
  if (pause.has_stopped() && patience > Duration::zero() && !has_lock_owners_) read_lock_owners();
  pause.release([this](const StoppedThread& thread) { read_stopped(thread); }, options_.stop == StopMode::kAll);
}

// A thread that waits for a processor stops when it gets one. One that has gone into an uninterruptible sleep may
// never, but can be read like any sleeper.
void Capturer::wait_for_stragglers(Pause& pause) {
  const TimePoint start = Clock::now();
  for (TimePoint check = start + kStragglerStep; pause.is_holding();) {
    pause.gather_any(check);
    release_stopped(pause, {});
    if (Clock::now() < check) continue;
    check += kStragglerStep;
    pause.abandon([&](size_t tag) {
      Look& look = looks_[tag];
      const std::pair found(look.asleep, look.futex);
      const Sight sight = read_if_asleep(look);
      // One that has just stopped for us looks asleep too. The next round reads it.
      if (sight != Sight::kRunning && sight != Sight::kWoken && look.thread->read_state() != 't') return true;
      // With --stop all it may be our own request that woke it, and then it is still the sleeper that was found.
      std::tie(look.asleep, look.futex) = found;
      if (check - start > kStragglerLimit) look.snapshot.failure = report::End::kNoAnswer;
      return look.snapshot.failure.has_value();
    });
  }
}

void Capturer::judge_stop(Look& look) {
  WatchedThread& thread = *look.thread;
  const StoppedThread& stop = *look.stop;
  const unwind::Architecture& architecture = look.image().architecture();
  const uint64_t pc = stop.registers.get(architecture.program_counter).value_or(0);
  const ThreadMemory memory(stop.tid);
  thread.asleep_at.reset();
  const bool has_returned = stop.call && !was_interrupted(stop.result) &&
                            !is_set_to_repeat(*stop.call, stop.result, pc, architecture, memory);
  if (has_returned && was_cut_short(stop.tid, *stop.call, stop.result, architecture, memory) && short_transfers_++ == 0)
    first_short_transfer_ = fmt::format("{} in thread {}", stop.call->name, stop.tid);
  if (options_.stop != StopMode::kAll) {
    if (stop.call && thread.doubt <= kStopsPerDoubt) thread.doubt += kStopsPerDoubt;
    if (thread.doubt > 0) --thread.doubt;
    return;
  }
  // Our own stop wakes a sleeper, which then switches twice: to stop, and to sleep again. More than that is running.
  const auto is_at = [&](const BlockedState& place) {
    return stop.registers.get(architecture.stack_pointer) == place.sp && place.pc - pc <= 2;
  };
  const std::optional<WatchedThread::DisturbedSleep> before = std::exchange(thread.disturbed_sleep, std::nullopt);
  const bool stayed = before && is_at(before->place) && look.switches - before->switches <= 2 && !has_returned;
  if (stayed && !look.asleep) {
    look.asleep = before->place;
    look.futex = thread.futex;
  } else if (look.asleep && !is_at(*look.asleep)) {
    look.asleep.reset();
    look.futex.reset();
  }
  look.snapshot.ran = !stayed;
  if (look.asleep) thread.disturbed_sleep = {*look.asleep, look.switches};
}

void Capturer::finish(PauseCapture& capture, std::set<int>& busy_cpus) {
  LockOwners owners;
  for (Look& look : looks_) {
    WatchedThread& thread = *look.thread;
    if (look.futex && look.futex->has_changing_owner() && !settle_owner(look, owners)) continue;
    if (look.stop) judge_stop(look);
    if ((thread.is_new && thread.tid() == look.process->pid()) || look.snapshot.failure == report::End::kTraced) {
      if (const std::optional<std::string> text = describe_tracer(thread)) note(*text);
    }
    if (look.has_sample() && finish_look(look, owners, is_first_pause_)) {
      if (thread.was_running) busy_cpus.insert(thread.stat.cpu);
      capture.threads.push_back(std::move(look.snapshot));
    } else {
      thread.is_gone = true;
    }
  }
  looks_.clear();
  for (const uint64_t key : processes_.drop_gone_threads()) capture.gone.push_back(key);
  perf_.forget(capture.gone);
  capture.notes = std::exchange(notes_, {});
  is_first_pause_ = false;
}

void Capturer::note(std::string text) {
  if (said_.size() < kMostNotes && said_.insert(text).second) notes_.push_back(std::move(text));
}

std::vector<std::string> Capturer::closing_notes(bool is_real_time) const {
  std::vector<std::string> notes;
  if (short_transfers_ > 0) {
    notes.push_back(fmt::format(
        "Stops cut {} short (the first: {}), as a signal would. If the program cannot take a short count, use --stop "
        "none.",
        short_transfers_ == 1 ? "1 transfer" : fmt::format("{} transfers", short_transfers_), first_short_transfer_));
  }
  // Each failure can be a false sample. In real time, though, most come from long calls, where the sample is true.
  if (failed_core_holds_ > 5 + core_holds_ / (is_real_time ? 5 : 20)) {
    notes.emplace_back(
        "Time in short system calls may read too high: the sampler could not get the target's core on time. Run as "
        "root, or use --stop none.");
  }
  return notes;
}

}  // namespace pausestack::sampler
