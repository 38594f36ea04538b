#include "report/words/task_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/text.h"
#include "report/words/wait_text.h"

namespace pausestack::report {
namespace {

std::string object_text(const Wait& wait, std::string_view noun, size_t objects) {
  if (objects > 1) return fmt::format("{} different {}{}", objects, noun, noun.ends_with('x') ? "es" : "s");
  if (wait.object.empty()) return fmt::format("a {}", noun);
  const std::string object = clip(printable(wait.object), 80);
  if (wait.expression.empty()) return fmt::format("{} {}", noun, object);
  return fmt::format("{} {} ({})", noun, clip(printable(wait.expression), 60), object);
}

std::string channel_text(const Task& task, const Wait& wait, size_t objects) {
  if (task.kind == TaskKind::kAsyncio)
    return (wait.writing ? "to put into " : "to get from ") + object_text(wait, "queue", objects);
  if (task.state.starts_with("select")) {
    if (objects > 1 || wait.object.empty())
      return task.state.ends_with("(no cases)") ? "in a select without cases" : "in a select";
    return "in a select on " + clip(printable(wait.object), 80);
  }
  const std::string_view noun = task.state.ends_with("(nil chan)") ? "nil channel" : "channel";
  return (wait.writing ? "to send on " : "to receive from ") + object_text(wait, noun, objects);
}

}  // namespace

std::string_view task_noun(TaskKind kind) { return kind == TaskKind::kGoroutine ? "goroutine" : "task"; }

std::string task_name(const Task& task) {
  return fmt::format("{} {}", task_noun(task.kind),
                     task.name.empty() ? fmt::to_string(task.id) : clip(printable(task.name), 40));
}

std::string task_wait_text(const Recording& recording, const Task& task, size_t objects) {
  if (task.wait == kNone) return {};
  const Wait& wait = recording.waits[task.wait];
  if (!wait.call.empty())
    return fmt::format("in {}({})", printable(wait.call), objects == 1 ? clip(printable(wait.object), 80) : "");
  switch (wait.kind) {
    case WaitKind::kChannel:
      return channel_text(task, wait, objects);
    case WaitKind::kMutex:
    case WaitKind::kRwlock:
    case WaitKind::kSemaphore:
      return "for " + object_text(wait, name_of(wait.kind), objects);
    case WaitKind::kCondition:
      return "on " + object_text(wait, "condition", objects);
    case WaitKind::kJoin:
      return task.kind == TaskKind::kGoroutine ? "for a WaitGroup" : "for " + object_text(wait, "task", objects);
    case WaitKind::kSleep:
      return "in a sleep";
    case WaitKind::kPoll:
    case WaitKind::kSocket:
      return "for I/O";
    default:
      return {};
  }
}

std::string task_activity_text(const Recording& recording, const TaskGroup& group) {
  const Task& task = group.first();
  const std::string wait = task_wait_text(recording, task, group.objects);
  std::string text = wait.empty() ? clip(printable(task.state), 64) : "waiting " + wait;
  if (task.tid != 0 && group.tasks.size() == 1) text += fmt::format(" on thread {}", task.tid);
  if (const Duration longest = group.longest_wait(); longest > Duration())
    text += ", for up to " + duration_text(longest);
  if (task.wait == kNone || group.objects > 1 || recording.waits[task.wait].goroutines.empty()) return text;
  return fmt::format("{}, probably held by goroutine {}", text,
                     fmt::join(recording.waits[task.wait].goroutines, " or "));
}

}  // namespace pausestack::report
