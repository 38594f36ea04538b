#pragma once

#include <map>

#include "report/recording/recording.h"
#include "sampler/record/stack_recorder.h"

namespace pausestack::sampler {

/// More tasks of one process than this are not listed.
inline constexpr size_t kMostTasks = 2'000'000;

/// The thread that a goroutine was last seen on, and what that was doing.
struct GoroutineOnThread {
  int tid;
  report::Id sample;
};

/// One program whose tasks are to be added to a recording, as they are now. Nothing holds it meanwhile.
struct TaskSource {
  report::Recording& recording;
  StackRecorder& stacks;
  report::Id process;
  Duration time;
  std::map<uint64_t, GoroutineOnThread> on_threads;  ///< By id.
};

void record_goroutines(const TaskSource& source);
void record_asyncio_tasks(const TaskSource& source);

}  // namespace pausestack::sampler
