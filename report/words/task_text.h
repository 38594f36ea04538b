#pragma once

#include <string>

#include "report/analysis/task_groups.h"

namespace pausestack::report {

/// "goroutine", "task".
std::string_view task_noun(TaskKind kind);
/// "goroutine 7", "task Task-3".
std::string task_name(const Task& task);
/// What some tasks like `task` wait for, if that is `objects` different things: "for mutex main.mu", "to send on 40
/// different channels". Empty if nothing is known beyond its state.
std::string task_wait_text(const Recording& recording, const Task& task, size_t objects);
/// "waiting for mutex main.mu for up to 3.0 s", "running on thread 12".
std::string task_activity_text(const Recording& recording, const TaskGroup& group);

}  // namespace pausestack::report
