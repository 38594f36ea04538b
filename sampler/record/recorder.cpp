#include "sampler/record/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "report/knowledge/known_paths.h"
#include "report/recording/call_wrapper.h"
#include "report/runtimes/registry.h"
#include "sampler/record/handled_fault.h"

namespace pausestack::sampler {

using report::Id;

namespace {

// A thread that ran on may have gone over to another since its stack was copied.
uint64_t task_of(const ThreadSnapshot& thread, const unwind::RawStack& stack) {
  if (!thread.task || stack.frames.empty()) return 0;
  const uint64_t root = stack.frames.back().registers.get(thread.process->architecture().stack_pointer).value_or(0);
  return thread.task->has_on_stack(root) ? thread.task->id : 0;
}

}  // namespace

Recorder::Recorder(report::Recording& recording, report::Writer& writer, HostView& host, const RecorderOptions& options)
    : recording_(recording),
      writer_(writer),
      host_(host),
      runtimes_(options.runtimes),
      with_arguments_(options.with_arguments),
      native_only_(options.native_only),
      is_in_a_hurry_(options.is_in_a_hurry),
      task_budget_(options.samples_tasks && !options.native_only ? std::optional(TaskBudget()) : std::nullopt),
      masker_(host, options.keeps_secrets),
      modules_(options.debug),
      symbolizer_(options.with_arguments, options.debug_bytes),
      namer_(recording, writer, symbolizer_, options.source_map, options.keeps_secrets),
      lock_owners_(host),
      resolver_(host),
      surveyor_(recording, host, masker_) {}

std::optional<report::PauseChanges> Recorder::record(Snapshot& snapshot) {
  recording_.notes.insert(recording_.notes.end(), snapshot.notes.begin(), snapshot.notes.end());
  gone_.insert(gone_.end(), snapshot.gone.begin(), snapshot.gone.end());
  origin_ = snapshot.origin;
  // Before the symbols, which can take longer than the whole of a dump.
  for (const std::shared_ptr<const ProcessView>& view : snapshot.upcoming) surveyor_.watch_cgroups(view->program());
  surveyor_.read_throttling(origin_, false, changes_.readings);
  if (is_in_a_hurry_) load_new_modules(snapshot);
  if (snapshot.kind == Snapshot::Kind::kNoPause || !snapshot.gone.empty()) host_.release_unused();
  if (snapshot.kind == Snapshot::Kind::kNoPause) return std::nullopt;
  for (ThreadSnapshot& thread : snapshot.threads) record_thread(thread, snapshot);
  for (const auto& [key, timing] : snapshot.fell_asleep_later) {
    const auto thread = threads_.find(key);
    if (thread == threads_.end()) continue;
    thread->second.timing = timing;
    sampled_.push_back(key);
  }
  if (snapshot.kind == Snapshot::Kind::kPart) return std::nullopt;

  renew_waits(resolver_.end_pause(snapshot.pause.time));
  for (auto& [program, known] : programs_) renew_waits(known.futexes.end_pause());
  lock_owners_.end_pause();
  list_changes(snapshot.pause.time);
  for (const uint64_t key : std::exchange(gone_, {})) forget(key);
  surveyor_.survey(origin_, false, changes_.readings);
  sample_tasks(snapshot.pause.time);
  if (!std::exchange(has_clock_, true) && !recording_.runs.back().is_instant) {
    const Duration unix_time = std::chrono::system_clock::now().time_since_epoch();
    writer_.write_clock(Duration(), unix_time - (Clock::now() - origin_));
  }
  ++pauses_;
  changes_.pause = snapshot.pause;
  writer_.write_pause(changes_);
  return std::exchange(changes_, {});
}

void Recorder::finish(const SourceSummary& summary) {
  report::Run& run = recording_.runs.back();
  run.duration = summary.duration;
  run.missed = summary.missed;
  run.late = summary.late;
  run.target_exited = summary.target_exited;
  recording_.notes.insert(recording_.notes.end(), summary.notes.begin(), summary.notes.end());
  blame_handled_fault();
  if (!summary.is_cut_short) record_tasks(summary.duration);
  std::ranges::move(torn_copies_.notes(), std::back_inserter(recording_.notes));
  surveyor_.read_throttling(origin_, true, changes_.readings);
  surveyor_.survey(origin_, true, changes_.readings);
  host_.release_unused();
  writer_.write_readings(changes_.readings);
  recording_.readings.append(changes_.readings);
  writer_.write_end();
}

// Every stack starts in the program or the C library, and a first walk shows which other modules a new program's
// stacks are in.
void Recorder::load_new_modules(const Snapshot& snapshot) {
  constexpr size_t kMostTrialWalks = 8;
  std::vector<unwind::Module*> modules;
  const auto add = [&](const unwind::CodeRegion* region) {
    if (region != nullptr && region->module) modules.push_back(region->module.get());
  };
  for (const std::shared_ptr<const ProcessView>& view : snapshot.upcoming) {
    const auto space = modules_.address_space(*view);
    add(program_region(*space, view->program()));
    for (const unwind::CodeRegion& region : space->regions()) {
      if (report::is_c_library(region.path)) add(&region);
    }
  }
  size_t walks = 0;
  for (const ThreadSnapshot& thread : snapshot.threads) {
    if (walks == kMostTrialWalks) break;
    if (programs_.contains(&thread.process->program()) || thread.failure) continue;
    ++walks;
    const auto space = modules_.address_space(*thread.process);
    add(program_region(*space, thread.process->program()));
    unwind::StackWalker walker(space, thread.process->memory(), routine_role);
    for (const unwind::RawFrame& frame : walker.walk(thread.registers, thread.stack).frames)
      add(space->find(frame.point.lookup_address()));
  }
  symbolizer_.prepare(modules);
}

Recorder::KnownProgram& Recorder::know_program(const ThreadSnapshot& thread) {
  const std::shared_ptr<const ProcessView>& view = thread.process;
  const Program& program = view->program();
  if (const auto known = programs_.find(&program); known != programs_.end()) {
    known->second.stacks->use(view);
    known->second.futexes.use(view, known->second.stacks->space());
    return known->second;
  }
  const auto id = static_cast<Id>(recording_.processes.size());
  auto stacks = std::make_unique<StackRecorder>(
      CodeTables{recording_, host_, modules_, symbolizer_, namer_, torn_copies_, runtimes_, with_arguments_}, id);
  stacks->use(view);
  const unwind::CodeRegion* own_code = program_region(*stacks->space(), program);
  const Id cgroup = surveyor_.watch_cgroups(program);
  surveyor_.read_throttling(origin_, false, changes_.readings);
  surveyor_.add(id, view, std::bind_front(&StackRecorder::survey, stacks.get()));
  recording_.processes.push_back({.pid = program.pid,
                                  .name = masker_.name(program.name),
                                  .command = masker_.command(program, program.command),
                                  .program = own_code != nullptr ? namer_.module_id(*own_code) : report::kNone,
                                  .uid = program.uid,
                                  .gid = program.gid,
                                  .confined = program.root != nullptr,
                                  .parent = program.parent,
                                  .cgroup = cgroup,
                                  .unasked = thread.is_unasked,
                                  .key = ++last_process_key_,
                                  .is_fork = program.is_fork});
  FutexResolver futexes(lock_owners_, symbolizer_);
  futexes.use(view, stacks->space());
  return programs_.emplace(&program, KnownProgram{id, std::move(stacks), std::move(futexes), RunningCalls(host_)})
      .first->second;
}

Recorder::KnownThread& Recorder::know_thread(const ThreadSnapshot& snapshot, KnownProgram& program,
                                             const std::string& own_name) {
  const report::Thread seen{program.id, snapshot.tid, masker_.name(own_name.empty() ? snapshot.name : own_name),
                            own_name.empty() ? "" : masker_.name(snapshot.name), snapshot.key + 1};
  const auto [entry, is_new] = threads_.try_emplace(
      snapshot.key, KnownThread{static_cast<Id>(recording_.threads.size()), &snapshot.process->program()});
  if (is_new) {
    ++program.threads;
    recording_.threads.push_back(seen);
  } else if (report::Thread& known = recording_.threads[entry->second.id]; known != seen) {
    known = seen;
    writer_.write_thread_name(entry->second.id);
  }
  return entry->second;
}

// A thread that was queued at the instant is sampled as it gets a processor back. That is always in the kernel,
// whatever it was doing.
bool Recorder::is_just_scheduled(const ThreadSnapshot& snapshot) {
  constexpr size_t kInnermost = 3;
  const auto is_switch = [this](uint64_t address) {
    return has_role(host_.kernel_function(address), report::Role::kTaskSwitch);
  };
  return snapshot.state == report::State::kRunning &&
         std::ranges::any_of(std::span(snapshot.kernel_stack).first(std::min(snapshot.kernel_stack.size(), kInnermost)),
                             is_switch);
}

Id Recorder::record_kernel_stack(std::span<const uint64_t> addresses) {
  Id stack = report::kNone;
  for (size_t i = addresses.size(); i-- > 0;) {
    // All but the first are return addresses, which may lie just past their function's end.
    const std::string_view name = host_.kernel_function(addresses[i] - (i > 0 ? 1 : 0));
    if (name.empty()) continue;
    const report::Frame frame{.function = recording_.functions.intern({std::string(name)}),
                              .kind = report::FrameKind::kKernel};
    stack = recording_.stacks.intern({stack, recording_.frames.intern(frame)});
  }
  return stack;
}

// A runtime that schedules tasks can leave it to another thread to end the process.
void Recorder::look_for_fault(const ThreadSnapshot& snapshot, const unwind::RawStack& stack, Id thread) {
  const bool may_have_crashed =
      snapshot.crash || (snapshot.process->holds_still() && snapshot.process->program().task_stacks != nullptr);
  std::optional<report::Crash> fault = may_have_crashed ? find_handled_fault(snapshot, stack) : std::nullopt;
  if (!fault || (handled_fault_ && !snapshot.crash)) return;
  fault->thread = thread;
  handled_fault_ = std::move(fault);
}

// Only a signal that the process has sent to itself can be the handler's doing.
void Recorder::blame_handled_fault() {
  std::optional<report::Crash>& crash = recording_.runs.back().crash;
  if (!crash || !handled_fault_ || crash->sender != recording_.process_of(crash->thread).pid) return;
  if (crash->number != handled_fault_->number)
    recording_.notes.push_back(
        fmt::format("The handler of that {} ended the process with {}.", handled_fault_->signal, crash->signal));
  crash = handled_fault_;
}

void Recorder::record_thread(ThreadSnapshot& snapshot, const Snapshot& pause) {
  KnownProgram& program = know_program(snapshot);
  KnownThread& thread = know_thread(snapshot, program, program.stacks->take_in(snapshot, pause.pause.time));
  report::Sample sample{.end = snapshot.failure.value_or(report::End::kComplete)};
  if (snapshot.has_same_stack && thread.sample != report::kNone) {
    sample = recording_.samples[thread.sample];
    program.futexes.add_thread(snapshot, std::nullopt);
  } else if (snapshot.failure && !snapshot.script) {
    thread.task = 0;
    program.futexes.add_thread(snapshot, unwind::RawStack());
  } else {
    unwind::RawStack stack = program.stacks->record(snapshot, sample);
    thread.task = task_of(snapshot, stack);
    look_for_fault(snapshot, stack, thread.id);
    program.futexes.add_thread(snapshot, std::move(stack));
    if (snapshot.state == report::State::kRunning && !snapshot.failure && thread.states.add(snapshot))
      sample.origin = report::Origin::kRepeat;
  }
  sample.state = snapshot.state;
  const bool was_queued = is_just_scheduled(snapshot);
  sample.mode = was_queued ? report::Mode::kUnknown : snapshot.mode;
  sample.kernel_stack = was_queued ? report::kNone : record_kernel_stack(snapshot.kernel_stack);
  sample.wait = record_wait(snapshot, program, sample.stack, pause.pause.time);
  if (const report::Wait* wait = recording_.wait_of(sample)) surveyor_.note_wait(program.id, *wait);
  record_operation(snapshot, program, sample);
  if (snapshot.state == report::State::kRunning) surveyor_.note_pointers(program.id, snapshot);
  if (snapshot.counters) {
    snapshot.counters->thread = thread.id;
    snapshot.counters->time = pause.taken - pause.origin;
    surveyor_.note_counters(program.id, *snapshot.counters);
    changes_.readings.counters.push_back(*snapshot.counters);
  }
  set_sample(snapshot.key, sample, snapshot.ran);
  thread.timing = snapshot.timing;
  snapshot.stack.clear();
  if (!snapshot.crash) return;
  snapshot.crash->thread = thread.id;
  recording_.runs.back().crash = snapshot.crash;
}

Id Recorder::record_wait(const ThreadSnapshot& snapshot, KnownProgram& program, Id stack, Duration time) {
  constexpr size_t kTellingFunctions = 10;  // So many of the innermost can tell what a wait is for.
  resolver_.forget(snapshot.key);
  if (!snapshot.wait) return report::kNone;
  std::array<std::string_view, kTellingFunctions> names;
  size_t count = 0;
  for (Id rest = stack; rest != report::kNone && count < names.size(); rest = recording_.stacks[rest].caller)
    names.at(count++) = recording_.function_name(recording_.frames[recording_.stacks[rest].frame]);
  const std::span<const std::string_view> functions = std::span(names).first(count);
  const std::optional<RuntimeWait>& known = snapshot.wait->runtime_wait;
  const bool is_for_thread =
      known ? known->kind != report::WaitKind::kChild : snapshot.wait->call && snapshot.wait->call->name == "futex";
  report::Wait wait = is_for_thread ? program.futexes.resolve(snapshot, functions, stack)
                                    : resolver_.resolve(snapshot, functions, *program.stacks->space(), time);
  wait.channel = snapshot.wait->channel;
  wait.kernel_stack = snapshot.wait->kernel_stack;
  return intern_wait(std::move(wait));
}

void Recorder::record_operation(const ThreadSnapshot& snapshot, KnownProgram& program, report::Sample& sample) {
  const Id stack = sample.stack;
  const std::shared_ptr<const unwind::AddressSpace>& space = program.stacks->space();
  report::Operation operation{.statement = masker_.statement(program.statement.read(*space, *snapshot.process))};
  const Id leaf = stack != report::kNone ? recording_.stacks[stack].frame : report::kNone;
  // Without a native frame on top, the stack does not say where the registers are from.
  if (snapshot.state == report::State::kRunning && !snapshot.failure && !snapshot.has_same_stack &&
      leaf != report::kNone && recording_.frames[leaf].kind != report::FrameKind::kScript) {
    const Id wrapper = report::wrapper_frame(recording_, stack);
    program.calls.describe(snapshot, stack, {recording_.function_name(recording_.frames[wrapper]), wrapper == leaf},
                           pauses_, operation);
    const bool does_store_matter = operation.call.empty() && snapshot.mode != report::Mode::kKernel &&
                                   (program.threads > 1 || sample.origin == report::Origin::kRepeat);
    if (const auto store = does_store_matter
                               ? program.stores.describe(snapshot, space, program.stacks->walker(), operation)
                               : std::nullopt) {
      report::End end{};
      operation.store_stack = program.stacks->add_stack({{{.point = {store->pc, true}}}}, end);
      // A loop that counts in memory has the same registers at every turn.
      if (store->has_changed) sample.origin = report::Origin::kFresh;
    }
  }
  sample.operation = operation == report::Operation() ? report::kNone : recording_.operations.intern(operation);
}

Id Recorder::intern_wait(report::Wait wait) {
  for (std::vector<report::Owner>* owners : {&wait.owners, &wait.candidates}) {
    for (report::Owner& owner : *owners) owner.command = masker_.command(owner.pid, owner.command);
  }
  return recording_.waits.intern(wait);
}

void Recorder::set_sample(uint64_t key, const report::Sample& sample, bool ran) {
  KnownThread& thread = threads_.at(key);
  thread.sample = recording_.samples.intern(sample);
  thread.has_run |= ran;
  sampled_.push_back(key);
}

void Recorder::renew_waits(const std::vector<std::pair<uint64_t, report::Wait>>& waits) {
  for (auto [key, wait] : waits) {
    report::Sample sample = recording_.samples[threads_.at(key).sample];
    wait.channel = recording_.waits[sample.wait].channel;
    wait.kernel_stack = recording_.waits[sample.wait].kernel_stack;
    sample.wait = intern_wait(std::move(wait));
    set_sample(key, sample, false);
  }
}

void Recorder::list_changes(Duration time) {
  std::vector<uint64_t> keys = std::exchange(sampled_, {});
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  for (const uint64_t key : keys) {
    const auto known = threads_.find(key);
    if (known == threads_.end()) continue;
    KnownThread& thread = known->second;
    Id shown = thread.sample;
    if (const std::optional<Timing> timing = std::exchange(thread.timing, std::nullopt)) {
      const report::Sample read = recording_.samples[thread.sample];
      shown = recording_.samples.intern(thread.stand_ins.choose(read, *timing, time));
      // A thread that could not be read is not tried again for as long as it queues.
      if (!timing->when_read)
        thread.sample = recording_.samples.intern(thread.stand_ins.while_queueing(time).value_or(read));
    }
    if (shown != thread.written_sample || thread.has_run)
      changes_.changes.push_back({thread.id, shown, thread.has_run});
    thread.written_sample = shown;
    // The next pause shows what was read, even if the thread stays there.
    thread.has_run = shown != thread.sample;
    if (thread.has_run) sampled_.push_back(key);
  }
}

void Recorder::forget(uint64_t key) {
  const auto thread = threads_.extract(key);
  if (!thread) return;
  resolver_.forget(key);
  changes_.gone.push_back(thread.mapped().id);
  KnownProgram& program = programs_.at(thread.mapped().program);
  program.futexes.forget(key);
  program.stacks->forget_thread(key);
  --program.threads;
  if (program.threads > 0) return;
  surveyor_.forget(program.id);
  programs_.erase(thread.mapped().program);
}

}  // namespace pausestack::sampler
