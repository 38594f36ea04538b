#include "sampler/record/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "report/recording/format.h"

namespace pausestack::sampler {
namespace {

using report::Id;

constexpr size_t kMostFramesWithArguments = 256;

report::End end_of(unwind::WalkEnd end) {
  using report::End;
  constexpr std::array kEnds = {End::kComplete,        End::kTooDeep,          End::kStackCut,   End::kNoUnwindInfo,
                                End::kUnknownRegister, End::kBadReturnAddress, End::kStackSwitch};
  return kEnds.at(static_cast<size_t>(end));
}

Waiter waiter_of(const ThreadSnapshot& snapshot) {
  return {snapshot.program->pid, snapshot.tid, snapshot.program->has_inner_ids};
}

// How much of the first copied range the walk had a use for.
uint64_t stack_needed(const ThreadSnapshot& snapshot, const unwind::RawStack& stack) {
  const unsigned reg = snapshot.space->architecture().stack_pointer;
  const uint64_t sp = snapshot.registers.get(reg).value_or(0);
  const uint64_t copied = snapshot.stack.from(sp).size();
  if (stack.end == unwind::WalkEnd::kStackCut) return 2 * copied;
  const uint64_t used = stack.frames.empty() ? 0 : stack.frames.back().registers.get(reg).value_or(sp) - sp;
  return used <= copied ? used : 0;
}

}  // namespace

Recorder::Recorder(report::Recording& recording, report::Writer& writer, const RecorderOptions& options)
    : recording_(recording),
      writer_(writer),
      with_arguments_(options.with_arguments),
      is_in_a_hurry_(options.is_in_a_hurry),
      symbolizer_(options.with_arguments),
      namer_(recording, writer, symbolizer_, options.source_map) {}

report::PauseChanges Recorder::record(PauseCapture& capture) {
  report::PauseChanges changes{capture.pause};
  recording_.notes.insert(recording_.notes.end(), capture.notes.begin(), capture.notes.end());
  gone_.insert(gone_.end(), capture.gone.begin(), capture.gone.end());
  if (is_in_a_hurry_) load_new_modules(capture);
  if (!capture.is_pause) return changes;
  for (ThreadSnapshot& snapshot : capture.threads) {
    KnownProgram& program = know(snapshot);
    KnownThread& thread = know_thread(snapshot, program);
    report::Sample sample{.state = snapshot.state, .end = snapshot.failure.value_or(report::End::kComplete)};
    if (snapshot.has_same_stack && thread.sample != report::kNone) {
      sample = recording_.samples[thread.sample];
      sample.state = snapshot.state;
    } else if (!snapshot.failure) {
      add_stack(snapshot, program, sample);
    }
    sample.wait = snapshot.wait ? add_wait(snapshot, sample.stack) : report::kNone;
    const Id id = recording_.samples.intern(sample);
    if (std::exchange(thread.sample, id) != id || snapshot.ran)
      changes.changes.push_back({thread.id, id, snapshot.ran});
    snapshot.stack.clear();
    watch_wait(snapshot, capture.pause.time);
  }
  for (const uint64_t key : std::exchange(gone_, {})) forget(key, changes);
  renew_owners(changes);
  return changes;
}

// A first walk shows which modules a new program's stacks are in, so that they can be loaded side by side.
void Recorder::load_new_modules(const PauseCapture& capture) {
  constexpr size_t kMostTrialWalks = 8;
  std::vector<unwind::Module*> modules;
  modules.reserve(capture.likely_modules.size());
  for (const std::shared_ptr<unwind::Module>& module : capture.likely_modules) modules.push_back(module.get());
  size_t walks = 0;
  for (const ThreadSnapshot& snapshot : capture.threads) {
    if (programs_.contains(snapshot.program.get()) || snapshot.failure || ++walks > kMostTrialWalks) continue;
    if (snapshot.program->executable) modules.push_back(snapshot.program->executable.get());
    unwind::StackWalker walker(snapshot.space, snapshot.program->memory);
    for (const unwind::RawFrame& frame : walker.walk(snapshot.registers, snapshot.stack).frames) {
      const unwind::CodeRegion* region = snapshot.space->find(frame.point.lookup_address());
      if (region != nullptr && region->module) modules.push_back(region->module.get());
    }
  }
  symbolizer_.prepare(modules);
}

Recorder::KnownProgram& Recorder::know(const ThreadSnapshot& snapshot) {
  KnownProgram& known = programs_[snapshot.program.get()];
  if (!known.program) {
    const Program& program = *(known.program = snapshot.program);
    known.id = static_cast<Id>(recording_.processes.size());
    recording_.processes.push_back({program.pid, program.name, program.command,
                                    program.executable ? namer_.module_id(*program.executable) : report::kNone,
                                    program.uid, program.gid, program.root != nullptr});
  }
  if (known.space != snapshot.space) {
    known.space = snapshot.space;
    known.walker = std::make_unique<unwind::StackWalker>(known.space, known.program->memory);
    known.frames.clear();
  }
  return known;
}

Recorder::KnownThread& Recorder::know_thread(const ThreadSnapshot& snapshot, KnownProgram& program) {
  const auto [entry, is_new] = threads_.try_emplace(
      snapshot.key, KnownThread{static_cast<Id>(recording_.threads.size()), program.program.get()});
  if (is_new) {
    ++program.threads;
    recording_.threads.push_back({program.id, snapshot.tid, snapshot.name});
  } else if (std::string& name = recording_.threads[entry->second.id].name; name != snapshot.name) {
    name = snapshot.name;
    writer_.write_thread_name(entry->second.id);
  }
  return entry->second;
}

void Recorder::forget(uint64_t key, report::PauseChanges& changes) {
  const auto thread = threads_.extract(key);
  if (!thread) return;
  long_waits_.erase(key);
  changes.gone.push_back(thread.mapped().id);
  if (--programs_[thread.mapped().program].threads == 0) programs_.erase(thread.mapped().program);
}

std::span<const Id> Recorder::frames_of(const unwind::RawFrame& raw, KnownProgram& program) {
  const uint64_t key = raw.point.pc << 2U | (raw.point.exact ? 2U : 0U) | (raw.guessed ? 1U : 0U);
  const unwind::CodeRegion* region = program.space->find(raw.point.lookup_address());
  if (region != nullptr && region->module) {
    std::vector<Id>& frames = program.frames[key];
    if (frames.empty()) frames = namer_.name(raw, *region, *program.program);
    return frames;
  }
  program.jit_names.refresh(*program.program);
  generated_frame_ = namer_.name_outside_modules(raw, region, program.jit_names.find(raw.point.lookup_address()));
  return {&generated_frame_, 1};
}

void Recorder::add_stack(ThreadSnapshot& snapshot, KnownProgram& program, report::Sample& sample) {
  const unwind::RawStack stack =
      snapshot.walked ? std::move(*snapshot.walked) : program.walker->walk(snapshot.registers, snapshot.stack);
  std::atomic<uint64_t>& deepest = program.program->deepest_stack;
  deepest = std::max({deepest.load(), stack_needed(snapshot, stack), uint64_t{1}});
  sample.end = end_of(stack.end);

  std::vector<Id> frames;
  for (const unwind::RawFrame& raw : stack.frames) {
    const std::span<const Id> calls = frames_of(raw, program);
    if (frames.size() + calls.size() > report::kMaxStackDepth) {
      sample.end = report::End::kTooDeep;
      break;
    }
    frames.insert(frames.end(), calls.begin(), calls.end());
  }
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
    sample.stack = recording_.stacks.intern({sample.stack, *frame});
  if (with_arguments_) sample.arguments = read_arguments(snapshot, stack, program);
}

Id Recorder::read_arguments(const ThreadSnapshot& snapshot, const unwind::RawStack& stack, KnownProgram& program) {
  std::vector<report::Argument> arguments;
  uint32_t depth = 0;
  for (const unwind::RawFrame& raw : stack.frames) {
    if (depth >= kMostFramesWithArguments) break;
    const unwind::CodeRegion* region = program.space->find(raw.point.lookup_address());
    if (region != nullptr && !raw.is_signal_frame) {
      const unwind::Bytes vectors = &raw == stack.frames.data() ? snapshot.vector_registers.bytes() : unwind::Bytes();
      uint32_t call_depth = depth;
      for (auto& call : symbolizer_.arguments({raw, *region, snapshot.stack, *program.program->memory, vectors})) {
        for (unwind::Argument& argument : call)
          arguments.push_back({call_depth, std::move(argument.name), std::move(argument.value), argument.read_late});
        ++call_depth;
      }
    }
    depth += static_cast<uint32_t>(frames_of(raw, program).size());
  }
  return arguments.empty() ? report::kNone : recording_.arguments.intern(arguments);
}

void Recorder::watch_wait(const ThreadSnapshot& snapshot, Duration time) {
  constexpr Duration kFirstRenewal = std::chrono::milliseconds(150);
  const std::optional<WaitEvidence>& wait = snapshot.wait;
  if (wait && (wait->child || (wait->fd >= 0 && wait->wait.kind != report::WaitKind::kPoll))) {
    long_waits_.insert_or_assign(snapshot.key, LongWait{*wait, waiter_of(snapshot), time, time + kFirstRenewal});
  } else {
    long_waits_.erase(snapshot.key);
  }
}

// The far end of a pipe can change hands, and a process gain children, while a thread sleeps through it. So its owners
// are looked up again whenever the wait has doubled in length.
void Recorder::renew_owners(report::PauseChanges& changes) {
  for (auto& [key, wait] : long_waits_) {
    if (changes.pause.time < wait.due) continue;
    wait.due = 2 * changes.pause.time - wait.since;
    const report::Wait renewed = resolver_.resolve(wait.evidence, wait.waiter);
    if (renewed.owners.empty()) continue;  // It may have ended since the pause.
    KnownThread& thread = threads_.at(key);
    report::Sample sample = recording_.samples[thread.sample];
    sample.wait = recording_.waits.intern(renewed);
    const Id id = recording_.samples.intern(sample);
    if (std::exchange(thread.sample, id) != id) changes.changes.push_back({thread.id, id, false});
  }
}

Id Recorder::add_wait(const ThreadSnapshot& snapshot, Id stack) {
  constexpr int kMostLibraryFrames = 8;
  const uint64_t address = snapshot.wait->address;
  report::Wait wait = resolver_.resolve(*snapshot.wait, waiter_of(snapshot));
  bool is_python_lock = false;
  for (int depth = 0; address != 0 && stack != report::kNone && depth < kMostLibraryFrames; ++depth) {
    const std::string_view function = recording_.function_name(recording_.frames[recording_.stacks[stack].frame]);
    if (wait.kind == report::WaitKind::kFutex) wait.kind = wait_kind_from_function(function);
    is_python_lock |= function == "take_gil" && wait.kind == report::WaitKind::kCondition;
    stack = recording_.stacks[stack].caller;
  }
  if (wait.kind == report::WaitKind::kJoin) {
    wait.object = wait.owners.empty() ? "a thread" : fmt::format("thread {}", wait.owners.front().tid);
  } else if (is_python_lock) {
    wait.object = report::kPythonLock;
  } else if (address != 0) {
    wait.object = unwind::variable_name(*snapshot.space, address);
    if (wait.object.empty()) wait.object = fmt::format("{:#x}", address);
  }
  return recording_.waits.intern(wait);
}

}  // namespace pausestack::sampler
