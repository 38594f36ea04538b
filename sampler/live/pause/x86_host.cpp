#ifdef __x86_64__

#include <sys/ptrace.h>
#include <sys/user.h>

#include <algorithm>
#include <cstddef>

#include "sampler/live/pause/host_registers.h"
#include "sampler/model/interrupted_call.h"
#include "unwind/arch/x86/x86.h"

namespace pausestack::sampler {
namespace {

constexpr uint64_t kCodeSegment32 = 0x23;

template <typename T>
unwind::Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

// A 64-bit tracer gets the 64-bit set for a 32-bit thread too, and only that one has the thread pointer.
std::optional<unwind::SavedRegisters> narrow(const user_regs_struct& r) {
  const std::array wide = {r.rbx, r.rcx, r.rdx,      r.rsi, r.rdi, r.rbp,    r.rax, r.ds, r.es,
                           r.fs,  r.gs,  r.orig_rax, r.rip, r.cs,  r.eflags, r.rsp, r.ss};
  std::array<uint32_t, wide.size()> set{};
  std::ranges::transform(wide, set.begin(), [](uint64_t value) { return static_cast<uint32_t>(value); });
  std::optional<unwind::SavedRegisters> saved = unwind::kI386.instructions.read_registers(bytes_of(set));
  if (saved) saved->thread_pointer = r.gs_base;
  return saved;
}

// The kernel sets a handler's arguments, which point into the signal frame, then its pc, and last its sp.
bool is_entering_handler(const unwind::Registers& registers) {
  constexpr unsigned kAx = 0, kDx = 1, kSi = 4;
  constexpr uint64_t kContextSize = 304;  // The frame has a return address, the kernel's ucontext, and a siginfo.
  const uint64_t context = registers.get(kDx).value_or(0);
  return registers.get(kAx) == 0 && registers.get(kSi) == context + kContextSize &&
         registers.get(unwind::kAmd64.stack_pointer) != context - sizeof(uint64_t);
}

class X86Host final : public HostRegisters {
 public:
  bool reads_32_bit_programs() const override { return true; }

  std::optional<StoppedThread> read(pid_t tid) const override {
    user_regs_struct set{};
    if (ptrace(PTRACE_GETREGS, tid, nullptr, &set) != 0) return std::nullopt;
    const bool is_32_bit = set.cs == kCodeSegment32;
    const unwind::Architecture& architecture = is_32_bit ? unwind::kI386 : unwind::kAmd64;
    const std::optional<unwind::SavedRegisters> saved =
        is_32_bit ? narrow(set) : architecture.instructions.read_registers(bytes_of(set));
    if (!saved) return std::nullopt;
    return StoppedThread{*saved, call_exit_of(*saved, architecture, unwind::CopiedMemory())};
  }

  void restart_call(pid_t tid, const SystemCall& /*call*/) const override {
    ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
  }

  // A result never takes its place.
  std::optional<uint64_t> last_first_argument(pid_t /*tid*/) const override { return std::nullopt; }

  unwind::Buffer read_vectors(pid_t tid) const override {
    user_fpregs_struct set{};
    if (ptrace(PTRACE_GETFPREGS, tid, nullptr, &set) != 0) return {};
    return unwind::Buffer::copy_of(unwind::kAmd64.instructions.vector_registers(bytes_of(set)));
  }

  // ax bx cx dx si di bp sp ip, then r8 to r15.
  uint64_t perf_mask() const override { return 0xff01ff; }

  PerfRegisters from_perf(bool is_32_bit, std::span<const uint64_t> values) const override {
    static constexpr std::array<unsigned, 17> kAmd64Numbers = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                               8, 9, 10, 11, 12, 13, 14, 15};
    static constexpr std::array<unsigned, 9> kI386Numbers = {0, 3, 1, 2, 6, 7, 5, 4, 8};
    const unwind::Architecture& architecture = is_32_bit ? unwind::kI386 : unwind::kAmd64;
    const std::span<const unsigned> numbers = is_32_bit ? std::span<const unsigned>(kI386Numbers) : kAmd64Numbers;
    unwind::Registers registers;
    for (size_t i = 0; i < numbers.size(); ++i) registers.set(numbers[i], architecture.truncate(values[i]));
    return {registers, registers.get(architecture.stack_pointer).value_or(0),
            !is_32_bit && is_entering_handler(registers)};
  }
};

}  // namespace

const HostRegisters& host_registers() {
  static constexpr X86Host kHost;
  return kHost;
}

}  // namespace pausestack::sampler

#endif
