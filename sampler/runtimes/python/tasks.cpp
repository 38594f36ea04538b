#include "sampler/runtimes/python/tasks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "sampler/runtimes/python/await_chain.h"
#include "sampler/runtimes/python/frame_chain.h"
#include "sampler/runtimes/python/locks.h"
#include "sampler/runtimes/python/thread_states.h"
#include "unwind/base/block_cache.h"

namespace pausestack::sampler::python {
namespace {

using report::WaitKind;

struct TaskFields {
  uint64_t awaited_future = 0, coroutine = 0, name = 0;
};

struct LibraryWait {
  std::string_view file, function, type;
  WaitKind kind;
};

constexpr auto kLibraryWaits =
    std::to_array<LibraryWait>({{"/asyncio/locks.py", "acquire", "Lock", WaitKind::kMutex},
                                {"/asyncio/locks.py", "acquire", "", WaitKind::kSemaphore},
                                {"/asyncio/locks.py", "wait", "", WaitKind::kCondition},
                                {"/asyncio/queues.py", "get", "", WaitKind::kChannel},
                                {"/asyncio/queues.py", "put", "", WaitKind::kChannel},
                                {"/asyncio/tasks.py", "sleep", "", WaitKind::kSleep},
                                {"/asyncio/streams.py", "_wait_for_data", "", WaitKind::kSocket}});

bool is_same_place(const Frame& one, const Frame& other) {
  return one.address == other.address && one.code == other.code && one.offset == other.offset;
}

class TaskReading {
 public:
  TaskReading(const Interpreter& interpreter, const unwind::Memory& memory)
      : memory_(memory), objects_(interpreter, blocks_) {}

  // All that is read from now on is read afresh.
  const Objects& refresh() {
    blocks_.start(memory_);
    return objects_;
  }

  std::optional<AsyncTask> read_steadily(uint64_t interpreter_state, uint64_t address) {
    constexpr int kMostReads = 5;
    std::optional<AsyncTask> task = read(interpreter_state, address);
    for (int reads = 1; task && reads < kMostReads; ++reads) {
      std::optional<AsyncTask> again = read(interpreter_state, address);
      if (again && again->state == task->state && std::ranges::equal(again->frames, task->frames, is_same_place)) {
        add_wait(*again);
        return again;
      }
      task = std::move(again);
    }
    return task ? std::optional(AsyncTask{address, task->name, task->state, {}, report::End::kNoAnswer}) : std::nullopt;
  }

 private:
  // No header describes a task in C. In every version it has these three in a row, and then its context.
  uint64_t find_fields(uint64_t task) {
    constexpr uint64_t kLargestTask = 256;
    uint64_t& known = fields_by_type_[objects_.type_of(task)];
    for (uint64_t at = objects_.layout().object_header; known == 0 && at < kLargestTask; at += 8) {
      const std::string name_type = objects_.type_name(objects_.word(task + at + 16));
      if ((name_type == "str" || name_type == "int") &&
          objects_.type_name(objects_.word(task + at + 24)).ends_with("Context"))
        known = at;
    }
    return known;
  }

  TaskFields fields_of(uint64_t task) {
    if (const uint64_t coroutine = objects_.attribute(task, "_coro"); coroutine != 0) {
      const uint64_t future = objects_.attribute(task, "_fut_waiter");
      return {objects_.type_name(future) == "NoneType" ? 0 : future, coroutine, objects_.attribute(task, "_name")};
    }
    const uint64_t at = find_fields(task);
    return at == 0 ? TaskFields()
                   : TaskFields{objects_.word(task + at), objects_.word(task + at + 8), objects_.word(task + at + 16)};
  }

  // From 3.12 on, a task that was given no name has only its number.
  [[nodiscard]] std::string name_of(const TaskFields& fields) const {
    constexpr size_t kLongestName = 256;
    if (const std::optional<int64_t> number = objects_.integer(fields.name)) return fmt::format("Task-{}", *number);
    return objects_.text(fields.name, kLongestName).value_or("");
  }

  // The frames of whichever thread runs that frame, from there inwards.
  std::vector<Frame> frames_on_thread(uint64_t interpreter_state, uint64_t frame) {
    for (const uint64_t thread : list_threads(objects_, interpreter_state)) {
      Stack stack;
      read_chain(objects_, codes_, thread, stack);
      const auto found = std::ranges::find(stack.frames, frame, &Frame::address);
      if (found != stack.frames.end()) return {stack.frames.begin(), found + 1};
    }
    return {};
  }

  std::optional<AsyncTask> read(uint64_t interpreter_state, uint64_t address) {
    constexpr size_t kMostRunning = 1024;  // Each costs a walk of all threads.
    refresh();
    const TaskFields fields = fields_of(address);
    AwaitChain chain = follow_awaits(objects_, fields.coroutine);
    if (fields.coroutine == 0 || chain.has_finished || objects_.type_name(fields.coroutine) == "NoneType")
      return std::nullopt;
    AsyncTask task{address, name_of(fields), fields.awaited_future != 0 ? report::kTaskWaiting : report::kTaskRunnable};
    if (chain.is_running) {
      task.state = report::kTaskRunning;
      if (++running_ <= kMostRunning) task.frames = frames_on_thread(interpreter_state, chain.frames.back().address);
    } else if (read_frames(objects_, codes_, chain.frames)) {
      task.frames = std::move(chain.frames);
    }
    task.end = chain.is_cut          ? report::End::kTooDeep
               : task.frames.empty() ? report::End::kNoAnswer
                                     : report::End::kComplete;
    awaited_future_ = fields.awaited_future;
    return task;
  }

  void add_wait(AsyncTask& task) {
    constexpr size_t kMostNamed = 256;
    if (task.state != report::kTaskWaiting || task.frames.empty()) return;
    const Frame& frame = task.frames.front();
    const auto* const known = std::ranges::find_if(kLibraryWaits, [&](const LibraryWait& wait) {
      return frame.code->is(wait.file, wait.function) &&
             (wait.type.empty() || objects_.type_name(frame.first_argument) == wait.type);
    });
    if (known == kLibraryWaits.end()) {
      if (objects_.type_name(awaited_future_).ends_with("Task"))
        task.wait = {.kind = WaitKind::kJoin, .object = name_of(fields_of(awaited_future_))};
      return;
    }
    task.wait = {.kind = known->kind, .timed = known->kind == WaitKind::kSleep, .writing = known->function == "put"};
    if (known->kind == WaitKind::kSleep || known->kind == WaitKind::kSocket) return;
    task.wait->object = fmt::format("{:#x}", frame.first_argument);
    if (!names_.contains(frame.first_argument) && names_.size() < kMostNamed) {
      const auto caller =
          std::ranges::find_if(task.frames, [&](const Frame& outer) { return outer.code->file != frame.code->file; });
      names_[frame.first_argument] =
          name_object(objects_, {.frames = {caller, task.frames.end()}}, frame.first_argument);
    }
    if (names_.contains(frame.first_argument)) task.wait->expression = names_.at(frame.first_argument);
  }

  const unwind::Memory& memory_;
  unwind::BlockCache blocks_;
  Objects objects_;
  CodeCache codes_;
  std::map<uint64_t, uint64_t> fields_by_type_;
  std::map<uint64_t, std::string> names_;
  uint64_t awaited_future_ = 0;  // Of the task that was read last.
  size_t running_ = 0;
};

}  // namespace

size_t read_tasks(const Interpreter& interpreter, const std::optional<TaskLists>& lists, const unwind::Memory& memory,
                  size_t most, const std::function<void(const AsyncTask&)>& visit) {
  TaskReading reading(interpreter, memory);
  size_t listed = 0;
  for (const uint64_t state : list_interpreters(reading.refresh(), interpreter.runtime)) {
    const std::vector<uint64_t> addresses = list_tasks(reading.refresh(), state, lists, most - listed);
    listed += addresses.size();
    for (const uint64_t address : addresses) {
      if (const std::optional<AsyncTask> task = reading.read_steadily(state, address)) visit(*task);
    }
  }
  return listed;
}

}  // namespace pausestack::sampler::python
