#pragma once

#include <optional>

#include "sampler/capture/lock_owners.h"
#include "sampler/capture/snapshot.h"
#include "sampler/capture/tracer.h"
#include "sampler/target/watched_process.h"

namespace pausestack::sampler {

/// One thread's part in one pause, while it is being put together.
struct Look {
  WatchedProcess* process;
  WatchedThread* thread;
  ThreadSnapshot snapshot;
  std::optional<BlockedState> asleep;  ///< Where it was found asleep.
  std::optional<FutexWait> futex;
  std::optional<StoppedThread> stop;
  uint64_t switches = 0;  ///< Voluntary ones, at the stop. Only `--stop all` needs them.
  unwind::Buffer spare;   ///< For the stack of a thread that is to be stopped.

  [[nodiscard]] const ProgramImage& image() const { return *process->image(); }
  [[nodiscard]] bool has_sample() const {
    return asleep || stop || snapshot.failure || snapshot.has_same_stack || snapshot.stack.size() > 0;
  }
};

/// kWoken is a thread that queues for a processor, and is still where its last sample has it.
enum class Sight { kRunning, kWoken, kAsleep, kUnmoved, kGone };

/// Reads a sleeping thread where it lies. /proc shows its call, sp and pc without waking it, and its run count
/// shows whether it stayed put while its stack was copied. `look` is filled only for kAsleep.
Sight read_if_asleep(Look& look);

/// Whether the thread has not run since its last sample. One read, which is all that an idle thread costs.
bool is_unmoved(WatchedThread& thread);

/// Names the debugger or other tracer that has the thread, if one has.
std::optional<std::string> describe_tracer(WatchedThread& thread);

/// Completes a look after the pause with the thread's name, state and wait. False if the process has exec'd, which
/// leaves it open which program the sample is of.
bool finish_look(Look& look, LockOwners& owners, bool is_first_pause);

}  // namespace pausestack::sampler
