#include "sampler/core/core_threads.h"

#include <sched.h>

#include <algorithm>
#include <csignal>

#include "sampler/model/call_arguments.h"
#include "sampler/model/interrupted_call.h"

namespace pausestack::sampler {
namespace {

// A parent waits inside vfork until its child execs, and has the child's id as its result all along.
bool is_in_vfork(const CallExit& exit, const unwind::Memory& memory) {
  const SystemCall& call = exit.call;
  if (exit.result <= 0) return false;
  if (!exit.has_first_argument) return false;
  if (call.name == "clone") return (call.arguments[0] & CLONE_VFORK) != 0;
  if (call.name == "clone3") return (memory.read_integer(call.arguments[0], 8).value_or(0) & CLONE_VFORK) != 0;
  return call.name == "vfork";
}

// A blocked transfer that has moved some of its bytes returns their count. A plain read is free to return less.
bool was_cut_short(const CallExit& exit, const unwind::Architecture& architecture, const unwind::Memory& memory) {
  const SystemCall& call = exit.call;
  const auto is_below = [&](uint64_t asked) { return exit.result > 0 && static_cast<uint64_t>(exit.result) < asked; };
  if (call.name == "sendfile") return is_below(call.arguments[3]);
  if (call.name == "splice") return is_below(call.arguments[4]);
  if (call.is_any({"sendmmsg", "recvmmsg"})) return is_below(call.arguments[2]);
  return (is_write(call) || call.name.starts_with("recv")) && is_short_transfer(exit, architecture, memory);
}

struct FatalSignal {
  int number;
  const char* name;
  enum class Cause { kFault, kOwnDoing, kOutside } cause;
};

// Those that dump core.
constexpr std::array<FatalSignal, 10> kFatalSignals = {{{SIGSEGV, "SIGSEGV", FatalSignal::Cause::kFault},
                                                        {SIGBUS, "SIGBUS", FatalSignal::Cause::kFault},
                                                        {SIGILL, "SIGILL", FatalSignal::Cause::kFault},
                                                        {SIGFPE, "SIGFPE", FatalSignal::Cause::kFault},
                                                        {SIGTRAP, "SIGTRAP", FatalSignal::Cause::kFault},
                                                        {SIGABRT, "SIGABRT", FatalSignal::Cause::kOwnDoing},
                                                        {SIGSYS, "SIGSYS", FatalSignal::Cause::kOwnDoing},
                                                        {SIGXFSZ, "SIGXFSZ", FatalSignal::Cause::kOwnDoing},
                                                        {SIGQUIT, "SIGQUIT", FatalSignal::Cause::kOutside},
                                                        {SIGXCPU, "SIGXCPU", FatalSignal::Cause::kOutside}}};

}  // namespace

std::optional<WaitPoint> infer_wait(const CoreThread& thread, const unwind::Architecture& architecture,
                                    const unwind::Memory& memory) {
  const std::optional<CallExit> exit = call_exit_of(thread.registers, architecture, memory);
  if (!exit) return std::nullopt;
  WaitPoint point{exit->call, thread.registers.general.get(architecture.stack_pointer).value_or(0),
                  thread.registers.general.get(architecture.program_counter).value_or(0)};
  if (is_set_to_repeat(*exit, point.pc, architecture, memory)) {
    point.pc += architecture.system_call_size;
    return point;
  }
  const bool was_blocked =
      was_interrupted(exit->result) || was_cut_short(*exit, architecture, memory) || is_in_vfork(*exit, memory);
  return was_blocked ? std::optional(point) : std::nullopt;
}

std::optional<report::Crash> infer_crash(const CoreNotes& notes) {
  const CoreSignal& signal = notes.signal;
  const auto* const fatal = std::ranges::find(kFatalSignals, signal.number, &FatalSignal::number);
  const bool is_at_breakpoint = notes.is_from_gdb && signal.number == SIGTRAP;
  if (fatal == kFatalSignals.end() || is_at_breakpoint) return std::nullopt;
  report::Crash crash{.signal = fatal->name, .number = signal.number};
  const int code = signal.code.value_or(SI_KERNEL);
  if (code == SI_USER || code == SI_QUEUE || code == SI_TKILL) {
    crash.sender = std::max(static_cast<int>(signal.detail), 0);
  } else if (fatal->cause == FatalSignal::Cause::kOutside) {
    crash.sender = 0;
  } else if (fatal->cause == FatalSignal::Cause::kFault && code > 0 && code != SI_KERNEL) {
    // SI_KERNEL comes with an address of 0 that means nothing, as for a pointer that is not canonical.
    crash.address = signal.detail;
  }
  return crash;
}

}  // namespace pausestack::sampler
