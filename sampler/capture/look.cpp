#include "sampler/capture/look.h"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "sampler/capture/interrupted_call.h"
#include "sampler/capture/stack_copy.h"
#include "sampler/os/process_memory.h"
#include "sampler/target/leak_check.h"

namespace pausestack::sampler {
namespace {

using report::State;

constexpr int kMostTries = 8;

void copy_sleeper(Look& look, BlockedState state) {
  const unwind::Architecture& architecture = look.image().architecture();
  const ThreadMemory memory(look.thread->tid());
  ThreadSnapshot& snapshot = look.snapshot;
  snapshot.registers = {};
  snapshot.stack.clear();
  look.futex.reset();
  if (state.call) {
    for (size_t i = 0; i < state.call->arguments.size(); ++i) {
      // The sixth argument of i386 is not in its register while the vdso makes the call.
      const unsigned reg = argument_registers(architecture)[i];
      if (reg != architecture.frame_pointer) snapshot.registers.set(reg, state.call->arguments[i]);
    }
    state.call = see_through_restart(*state.call, state.pc, architecture, memory);
    if (state.call->name == "futex") look.futex = classify_futex(*state.call, state.pc, architecture, memory);
  }
  snapshot.registers.set(architecture.stack_pointer, state.sp);
  snapshot.registers.set(architecture.program_counter, state.pc);
  copy_stack({look.image(), memory, snapshot.registers, 0, look.process->threads().size()}, {}, snapshot.stack);
  look.asleep = state;
}

// The syscall file shows a thread as blocked until it is on a run queue: one that we have just let go, or one that
// has been created and not yet started.
bool is_starting(WatchedThread& thread, const BlockedState& state) {
  const bool may_be = thread.was_running || !state.call || state.call->name.starts_with("clone");
  return may_be && thread.read_state() == 'R';
}

Sight see_running(Look& look) {
  look.asleep.reset();
  look.futex.reset();
  look.snapshot.registers = {};
  look.snapshot.stack.clear();
  if (is_unmoved(*look.thread)) return Sight::kWoken;
  look.thread->asleep_at.reset();
  return Sight::kRunning;
}

State state_of(char letter) {
  return letter == 'D' ? State::kUninterruptible : letter == 'T' || letter == 't' ? State::kStopped : State::kSleeping;
}

void describe_sleep(Look& look, LockOwners& owners) {
  WatchedThread& thread = *look.thread;
  ThreadSnapshot& snapshot = look.snapshot;
  const std::optional<SystemCall>& call = look.asleep->call;
  snapshot.state = look.stop ? State::kSleeping : state_of(thread.stat.state);
  if (look.futex) {
    snapshot.wait = owners.describe(*look.futex, *look.process, thread.tid());
  } else if (call) {
    snapshot.wait = probe_wait(thread.tid(), *call, look.image().architecture(), ThreadMemory(thread.tid()));
  } else if (snapshot.state != State::kStopped) {
    snapshot.wait = {.wait = {.kind = report::WaitKind::kKernel}};
  }
  if (snapshot.wait && snapshot.state == State::kUninterruptible) probe_kernel(thread.tid(), snapshot.wait->wait);

  // All this was read after the look. If the thread has moved on, its descriptor may be another file by now.
  const bool is_plain_futex = look.futex && snapshot.state == State::kSleeping;
  if (look.stop || is_plain_futex || thread.run_count() == thread.asleep_at) return;
  snapshot.state = State::kSleeping;
  if (snapshot.wait && !look.futex)
    snapshot.wait = {.wait = {.kind = snapshot.wait->wait.kind, .call = snapshot.wait->wait.call, .timed = true}};
}

}  // namespace

bool is_unmoved(WatchedThread& thread) { return thread.asleep_at && thread.run_count() == thread.asleep_at; }

Sight read_if_asleep(Look& look) {
  WatchedThread& thread = *look.thread;
  std::optional<uint64_t> runs = thread.run_count();
  for (int tries = 0; tries < kMostTries; ++tries) {
    const std::optional<std::string_view> text = runs ? thread.read_syscall() : std::nullopt;
    if (!text) return Sight::kGone;
    const std::optional<BlockedState> state = parse_syscall_file(*text, look.image().architecture());
    if (!state || is_starting(thread, *state)) return see_running(look);
    // It is exiting, or is one of io_uring's workers, which never run the program's code.
    if (state->sp == 0) return Sight::kGone;
    if (runs == thread.asleep_at) return Sight::kUnmoved;
    copy_sleeper(look, *state);
    if (const std::optional<uint64_t> before = std::exchange(runs, thread.run_count()); before == runs) {
      thread.asleep_at = runs;
      return Sight::kAsleep;
    }
  }
  // It wakes more often than it can be copied, so a stop ends no sleep worth the name.
  return see_running(look);
}

std::optional<std::string> describe_tracer(WatchedThread& thread) {
  const pid_t tracer = thread.read_status().value_or(Status()).tracer;
  const pid_t pid = tracer == 0 ? 0 : read_status(tracer).value_or(Status()).pid;
  if (pid == 0 || pid == getpid()) return std::nullopt;
  const Stat stat = read_stat(pid).value_or(Stat());
  if (is_leak_helper(stat)) return std::nullopt;
  return fmt::format(
      "It is traced by {} ({}), so its running threads cannot be stopped. Detach that, or use --stop none.", stat.name,
      pid);
}

bool finish_look(Look& look, LockOwners& owners, bool is_first_pause) {
  WatchedThread& thread = *look.thread;
  ThreadSnapshot& snapshot = look.snapshot;
  if (const std::optional<Stat> stat = thread.read_stat(); stat && !look.process->observe(thread, *stat)) return false;
  const unwind::Architecture& architecture = look.image().architecture();
  const std::optional<uint64_t> pc = snapshot.registers.get(architecture.program_counter);
  look.process->refresh_map(thread.tid(), pc && look.image().space()->find(*pc) == nullptr);

  snapshot.key = thread.key();
  snapshot.tid = thread.tid();
  snapshot.name = thread.stat.name.empty() ? look.image().program()->name : thread.stat.name;
  snapshot.program = look.image().program();
  snapshot.space = look.image().space();
  if (look.asleep) describe_sleep(look, owners);
  snapshot.ran &= !(thread.is_new && is_first_pause && look.asleep);

  // A sleeper keeps its sample for as long as it sleeps, so one taken with an old map is taken again.
  if (snapshot.ran && look.process->has_stale_map()) thread.asleep_at.reset();
  thread.is_new = false;
  thread.was_running = !look.asleep;
  thread.has_run |= snapshot.ran;
  thread.idle_pauses = snapshot.ran ? 0 : 1;
  thread.futex = look.futex;
  if (!snapshot.has_same_stack) {
    const bool has_fragile_timeout = look.asleep && look.asleep->call && may_lose_timeout(*look.asleep->call);
    thread.fragile_since = has_fragile_timeout ? std::optional(Clock::now()) : std::nullopt;
    thread.stack_size = snapshot.stack.size();
  }
  return true;
}

}  // namespace pausestack::sampler
