#pragma once

#include <optional>

#include "sampler/live/pause/process_probe.h"
#include "sampler/live/pause/tracer.h"
#include "sampler/live/thread/live_thread.h"

namespace pausestack::sampler {

struct Member {
  ProcessProbe* process;
  LiveThread* thread;
};

/// A thread as it was found asleep.
struct Sleeper {
  WaitPoint point;
  CopiedWait wait;
};

/// One thread's part in one pause, while it is being put together.
struct Capture {
  explicit Capture(const Member& member) : process(member.process), thread(member.thread), is_first(thread->is_new()) {}

  ProcessProbe* process;
  LiveThread* thread;
  bool is_first;  ///< No pause has seen the thread before.
  ThreadSnapshot snapshot{.ran = true};
  std::optional<Sleeper> sleeper;
  std::optional<StoppedThread> stop;
  unwind::Buffer spare;  ///< For the stack of a thread that is to be stopped.

  [[nodiscard]] const ProcessView& view() const { return *process->view(); }
  [[nodiscard]] bool has_sample() const {
    return sleeper || stop || snapshot.failure || snapshot.has_same_stack || snapshot.stack.size() > 0;
  }
  [[nodiscard]] bool waits_for_lock() const { return sleeper && sleeper->wait.has_changing_owner(); }
};

}  // namespace pausestack::sampler
