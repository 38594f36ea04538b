#include "sampler/model/interrupted_call.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace pausestack::sampler {
namespace {

constexpr int64_t kFirstRestartCode = -512;
constexpr uint64_t kMaxVectors = 1024;

bool waits_for_ever(const SystemCall& call) {
  if (call.is_any({"epoll_wait", "epoll_pwait"})) return call.integer(3) < 0;
  if (call.is_any({"epoll_pwait2", "semtimedop"})) return call.arguments[3] == 0;
  if (call.name == "rt_sigtimedwait") return call.arguments[2] == 0;
  if (call.name == "io_getevents") return call.arguments[4] == 0;
  return call.name == "semop";
}

uint64_t vector_size(uint64_t vectors, uint64_t count, const unwind::Architecture& architecture,
                     const unwind::Memory& memory) {
  const unsigned word = architecture.word_size;
  uint64_t size = 0;
  for (uint64_t i = 0; i < std::min(count, kMaxVectors); ++i)
    size += memory.read_integer(vectors + (2 * i + 1) * word, word).value_or(0);
  return size;
}

// How many bytes the call would have waited to move; 0 if it is free to move fewer.
uint64_t promised_size(const SystemCall& call, const unwind::Architecture& architecture, const unwind::Memory& memory) {
  const unsigned word = architecture.word_size;
  const int flags = call.is_any({"sendto", "recvfrom"})   ? call.integer(3)
                    : call.is_any({"sendmsg", "recvmsg"}) ? call.integer(2)
                                                          : 0;
  if ((flags & MSG_DONTWAIT) != 0 || (call.name.starts_with("recv") && (flags & MSG_WAITALL) == 0)) return 0;
  if (call.is_any({"write", "read", "sendto", "recvfrom"})) return call.arguments[2];
  if (call.name == "writev") return vector_size(call.arguments[1], call.arguments[2], architecture, memory);
  if (call.is_any({"sendmsg", "recvmsg"})) {
    const auto field = [&](uint64_t index) {
      return memory.read_integer(call.arguments[1] + index * word, word).value_or(0);
    };
    return vector_size(field(2), field(3), architecture, memory);
  }
  return call.name == "getrandom" ? call.arguments[1] : 0;
}

}  // namespace

bool should_restart(const CallExit& exit, bool had_been_asleep) {
  const auto& [call, result, has_first_argument] = exit;
  if (!has_first_argument) return false;
  if (result == kResumeAsRestartSyscall)
    return !had_been_asleep && call.is_any({"nanosleep", "clock_nanosleep", "poll", "futex"});
  if (result != -EINTR) return false;
  if (had_been_asleep) return waits_for_ever(call);
  // These fail with EINTR only when they have done nothing. close, for one, does not.
  return call.is_any({"epoll_wait",      "epoll_pwait",  "epoll_pwait2",   "semop",      "semtimedop",
                      "rt_sigtimedwait", "io_getevents", "io_uring_enter", "read",       "readv",
                      "write",           "writev",       "recvfrom",       "recvmsg",    "recvmmsg",
                      "sendto",          "sendmsg",      "sendmmsg",       "accept",     "accept4",
                      "connect",         "sendfile",     "splice",         "socketcall", "ipc"});
}

// The epoll calls check for their timeout before they check for a signal.
bool may_lose_timeout(const SystemCall& call) {
  if (call.name == "io_pgetevents") return call.arguments[4] != 0;  // The kernel itself starts this one afresh.
  if (call.name == "poll") return call.integer(2) > 0;
  return should_restart({call, -EINTR}, false) && !waits_for_ever(call) && !call.name.starts_with("epoll_");
}

bool was_interrupted(int64_t result) {
  return result == -EINTR || (result <= kFirstRestartCode && result >= kResumeAsRestartSyscall);
}

bool is_set_to_repeat(const CallExit& exit, uint64_t pc, const unwind::Architecture& architecture,
                      const unwind::Memory& memory) {
  const std::string_view next = system_call_name(architecture, exit.result);
  return (next == exit.call.name || next == "restart_syscall") && architecture.instructions.is_system_call(memory, pc);
}

bool has_returned(const CallExit& exit, uint64_t pc, const unwind::Architecture& architecture,
                  const unwind::Memory& memory) {
  return !was_interrupted(exit.result) && !is_set_to_repeat(exit, pc, architecture, memory);
}

bool is_short_transfer(const CallExit& exit, const unwind::Architecture& architecture, const unwind::Memory& memory) {
  return exit.result > 0 && static_cast<uint64_t>(exit.result) < promised_size(exit.call, architecture, memory);
}

}  // namespace pausestack::sampler
