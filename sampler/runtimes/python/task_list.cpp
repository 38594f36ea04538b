#include "sampler/runtimes/python/task_list.h"

#include <algorithm>
#include <unordered_set>

#include "sampler/runtimes/python/thread_states.h"

namespace pausestack::sampler::python {
namespace {

// CPython's Py_AsyncioModuleDebugOffsets.
struct AsyncioTable {
  uint64_t task_size, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
  uint64_t interpreter_size, interpreter_tasks;
  uint64_t thread_size, running_loop, running_task, thread_tasks;
};

// A list is a ring. It can change under us, and then need not lead back to its head.
void add_ring(const Objects& objects, uint64_t head, uint64_t node_offset, size_t most,
              std::unordered_set<uint64_t>& tasks) {
  uint64_t node = objects.word(head);
  while (node != 0 && node != head && tasks.size() < most && tasks.insert(node - node_offset).second)
    node = objects.word(node);
}

}  // namespace

std::optional<TaskLists> find_task_lists(const ProcessView& process) {
  for (const CodeMapping& code : process.code()) {
    const unwind::Section* section = code.file ? code.file->section(".AsyncioDebug") : nullptr;
    if (const auto table = section != nullptr ? unwind::load<AsyncioTable>(section->bytes) : std::nullopt)
      return TaskLists{table->node, table->interpreter_tasks, table->thread_tasks};
  }
  return std::nullopt;
}

std::vector<uint64_t> list_tasks(const Objects& objects, uint64_t interpreter_state,
                                 const std::optional<TaskLists>& lists, size_t most) {
  const std::vector<Objects::Entry> variables = objects.module_variables(interpreter_state, "asyncio.tasks");
  if (variables.empty()) return {};
  std::unordered_set<uint64_t> tasks;
  for (const char* const name : {"_all_tasks", "_scheduled_tasks"}) {
    for (const uint64_t reference : objects.members(objects.attribute(objects.find(variables, name), "data")))
      tasks.insert(objects.first_field(reference));
  }
  for (const uint64_t task : objects.members(objects.find(variables, "_eager_tasks"))) tasks.insert(task);
  if (lists) {
    add_ring(objects, interpreter_state + lists->of_interpreter, lists->node, most, tasks);
    for (const uint64_t thread : list_threads(objects, interpreter_state))
      add_ring(objects, thread + lists->of_thread, lists->node, most, tasks);
  }
  std::vector<uint64_t> addresses(tasks.begin(), tasks.end());
  std::ranges::sort(addresses);
  addresses.resize(std::min(addresses.size(), most));
  return addresses;
}

}  // namespace pausestack::sampler::python
