#include "sampler/live/pause/forgotten_call.h"

#include "sampler/model/interrupted_call.h"

namespace pausestack::sampler {
namespace {

bool has_handler_to_run(const Status& status, int signal) {
  const uint64_t coming = status.deliverable_signals | (signal > 0 ? uint64_t{1} << (signal - 1) : 0);
  return (coming & status.caught_signals) != 0;
}

// A thread that has just come back from a signal handler looks the same as one whose call we broke, but the kernel has
// the argument of sigreturn in place of the call's. So where there are handlers it has to be borne out.
bool is_of_this_call(uint64_t argument, const SystemCall& call, LiveThread& thread, const Status& status) {
  constexpr uint64_t kCLibrarysOwn = uint64_t{3} << 31U;  // Signals 32 and 33.
  if ((status.caught_signals & ~kCLibrarysOwn) == 0) return true;
  const std::optional<SystemCall>& usual = thread.usual_wait().call;
  if (usual && usual->name == call.name && usual->arguments[0] == argument) return true;
  return call.name.starts_with("epoll_") && argument <= INT32_MAX &&
         thread.probe().read_descriptor(static_cast<int>(argument)) == "anon_inode:[eventpoll]";
}

std::optional<CallExit> with_first_argument(CallExit exit, Capture& capture, int signal, Tracer& tracer) {
  LiveThread& thread = *capture.thread;
  const bool is_broken = should_restart({exit.call, exit.result}, capture.sleeper.has_value());
  if (!is_broken && !is_short_transfer(exit, capture.view().architecture(), thread.probe().memory())) return exit;
  const std::optional<uint64_t> argument = tracer.last_first_argument(thread.tid());
  const std::optional<Status> status = thread.probe().read_status();
  if (!argument || !status) return exit;
  if (has_handler_to_run(*status, signal)) return std::nullopt;
  if (is_broken && !is_of_this_call(*argument, exit.call, thread, *status)) return exit;
  exit.call.arguments[0] = *argument;
  exit.has_first_argument = true;
  return exit;
}

// Whether the instruction before the call only loads a register with what it holds already.
bool can_repeat_last_instruction(const unwind::Registers& registers, const unwind::Architecture& architecture,
                                 const unwind::Memory& code) {
  const uint64_t address = registers.get(architecture.program_counter).value_or(0) - architecture.instruction_alignment;
  const unwind::Step step = architecture.instructions.make_reader(code)->step_at(address).value_or(unwind::Step());
  return step.kind == unwind::Step::Kind::kCopy && step.from.kind == unwind::Operand::Kind::kConstant &&
         step.to.kind == unwind::Operand::Kind::kRegister && registers.get(step.to.reg.value_or(0)) == step.from.number;
}

// The kernel resumes a sleep as restart_syscall only if the thread is still at the call, so one step further back
// spares it that. But a signal then no longer ends the sleep, so it is done only where a filter may punish the other.
bool needs_step_back(const StoppedThread& stop, const SystemCall& call, Capture& capture, int signal) {
  const bool has_no_timeout = call.name == "futex" && call.arguments[3] == 0;
  if (has_no_timeout || !should_restart({call, kResumeAsRestartSyscall}, capture.sleeper.has_value())) return false;
  const std::optional<Status> status = capture.thread->probe().read_status();
  return status && status->has_call_filter && !has_handler_to_run(*status, signal) &&
         can_repeat_last_instruction(stop.registers.general, capture.view().architecture(),
                                     capture.thread->probe().memory());
}

}  // namespace

void reconstruct_call(Capture& capture, int signal, Tracer& tracer) {
  if (!capture.stop || !capture.view().architecture().system_call_number) return;
  std::optional<CallExit>& exit = capture.stop->call;
  if (!exit) return;
  if (!exit->has_first_argument) {
    exit = with_first_argument(*exit, capture, signal, tracer);
  } else if (needs_step_back(*capture.stop, exit->call, capture, signal)) {
    exit->result = kResumeAsRestartSyscall;
  }
}

}  // namespace pausestack::sampler
