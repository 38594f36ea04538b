#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "sampler/model/clock.h"

namespace pausestack::sampler {

// A live thread's state between pauses, and the one function that changes it. docs/architecture.md has the diagram.
//
// It all rests on the run count, which changes whenever the thread is given a processor. If the count is read first
// and the thread is then seen blocked, its stack stays as it is for as long as the count does.

/// A thread that has slept through this many pauses counts as idle.
inline constexpr uint32_t kLongIdlePauses = 50;

/// The processor time that a thread is allowed for leaving a call that has ended.
inline constexpr Duration kTimeToReturn = std::chrono::microseconds(200);

/// How a thread was found in a call whose timeout a stop could start afresh.
struct TimedCall {
  TimePoint since;
  Duration run_time{};  ///< Its processor time up to then.

  bool operator==(const TimedCall&) const = default;
};

/// What is known of the sleep in which a thread was last sampled.
struct Sleep {
  std::optional<uint64_t> runs;  ///< The run count at which that sample still holds. Nothing if it must be taken again.
  uint32_t idle_pauses = 0;      ///< How many pauses have found that it had not run.
  bool has_ever_run = true;      ///< Since sampling began.
  bool waits_for_lock = false;   ///< One that can change hands while it sleeps.
  std::optional<TimedCall> timed_call;

  bool operator==(const Sleep&) const = default;
};

namespace thread_state {

struct New {
  bool was_there_at_start = false;
};
struct Asleep {
  Sleep sleep;
};
/// It queues for a processor where its last sample has it, or may still be leaving that call.
struct Woken {
  Sleep sleep;
};
/// It is running, and was last sampled in its own code, or not yet at all.
struct InUserCode {};
/// It is running, and was last sampled in a system call.
struct InKernel {};
/// The kernel's own, as io_uring's are. It never runs the program's code, and is never stopped or waited for.
struct KernelWorker {
  std::optional<uint64_t> asleep_at;  ///< Its run count, if it was last found asleep.
};
struct Gone {};

}  // namespace thread_state

using ThreadState = std::variant<thread_state::New, thread_state::Asleep, thread_state::Woken, thread_state::InUserCode,
                                 thread_state::InKernel, thread_state::KernelWorker, thread_state::Gone>;

namespace observed {

/// This pause passes the thread over.
struct Nothing {};
/// Only the run count was read. Nothing if that failed.
struct RunCount {
  std::optional<uint64_t> runs;
};
/// The kernel shows it as blocked. `runs` was read before that.
struct Blocked {
  uint64_t runs;
};
/// Its stack was copied where it lay, between two reads of the run count.
struct Copied {
  uint64_t runs_before;
  std::optional<uint64_t> runs_after;
  bool waits_for_lock = false;
  std::optional<TimedCall> timed_call;
};
/// The kernel shows it as running or queueing. `runs` was read after that, if there is a sample that may still hold.
struct Runnable {
  std::optional<uint64_t> runs;
  TimePoint now;
  Duration run_time{};  ///< As of `runs`.
};
/// A stop, or perf, has sampled it running.
struct Sampled {
  bool in_call;
};
/// A stop has woken it from a sleep, to which it returns.
struct StoppedInSleep {
  bool ran;
  bool waits_for_lock;
};
/// Its sample was taken with an old memory map.
struct MapOutdated {};
/// It has the flag of a kernel worker.
struct Worker {
  uint64_t runs;
  bool is_running;
};
struct Vanished {};

}  // namespace observed

using Observation = std::variant<observed::Nothing, observed::RunCount, observed::Blocked, observed::Copied,
                                 observed::Runnable, observed::Sampled, observed::StoppedInSleep, observed::MapOutdated,
                                 observed::Worker, observed::Vanished>;

enum class ThreadAction {
  kNone,
  kKeepSample,     ///< It has not moved.
  kInspect,        ///< Ask the kernel where it is.
  kCopyInPlace,    ///< Copy its stack without a stop.
  kRecordSleep,    ///< That copy is good.
  kRecordWoken,    ///< Its last stack stands, but as running.
  kLetCallReturn,  ///< It may still be leaving a long, timed call. Best give it a moment before a stop.
  kLeaveInCall,    ///< It has lost its processor while leaving such a call, and must not be stopped.
  kSampleRunning,  ///< It takes a stop, or perf.
  kRecordWorker,
  kForget,
};

/// Whether the thread has to be sampled as it runs.
inline bool is_running(ThreadAction action) {
  return action == ThreadAction::kSampleRunning || action == ThreadAction::kLetCallReturn ||
         action == ThreadAction::kLeaveInCall;
}

struct ThreadStep {
  ThreadState state;
  ThreadAction action = ThreadAction::kNone;
};

ThreadStep step(const ThreadState& state, const Observation& observation);

/// Null unless it is asleep or woken.
const Sleep* last_sleep(const ThreadState& state);
/// Whether it is running or queueing.
bool is_runnable(const ThreadState& state);
/// Whether it is asleep, and has been for `kLongIdlePauses`.
bool is_long_idle(const ThreadState& state);
/// Whether it has been in a call so long that starting the call's timeout afresh would be felt.
bool is_in_long_timed_call(const ThreadState& state, TimePoint now);

}  // namespace pausestack::sampler
