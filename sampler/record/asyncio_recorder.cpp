#include <fmt/format.h>

#include "sampler/record/task_recorder.h"
#include "sampler/runtimes/python/tasks.h"

namespace pausestack::sampler {

void record_asyncio_tasks(const TaskSource& source) {
  PythonRecorder& names = source.stacks.python();
  if (!names.interpreter()) return;
  const ProcessView& view = source.stacks.view();
  report::Recording& recording = source.recording;
  const auto add = [&](const python::AsyncTask& found) {
    report::Task task{source.process, found.address, report::TaskKind::kAsyncio, found.name, std::string(found.state)};
    for (auto frame = found.frames.rbegin(); frame != found.frames.rend(); ++frame)
      task.stack = recording.stacks.intern({task.stack, names.name(*frame, view.program())});
    task.end = found.end;
    task.wait = found.wait ? recording.waits.intern(*found.wait) : report::kNone;
    task.time = source.time;
    recording.tasks.push_back(std::move(task));
  };
  if (python::read_tasks(*names.interpreter(), python::find_task_lists(view), *view.memory(), kMostTasks, add) ==
      kMostTasks)
    recording.notes.push_back(fmt::format("Only {} tasks of process {} are listed.", kMostTasks, view.program().pid));
}

}  // namespace pausestack::sampler
