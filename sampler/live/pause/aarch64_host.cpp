// It needs no header of that host's, so it is compiled, and checked, on every one.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <cerrno>

#include "sampler/live/pause/host_registers.h"
#include "sampler/os/proc_file.h"
#include "sampler/os/syscall_file.h"
#include "unwind/arch/aarch64/aarch64.h"

namespace pausestack::sampler {
namespace {

using unwind::kAarch64;

// The code of a stopped thread. An instruction never straddles two words.
class TraceeCode final : public unwind::Memory {
 public:
  explicit TraceeCode(pid_t tid) : tid_(tid) {}

  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override {
    errno = 0;
    const long word = ptrace(PTRACE_PEEKTEXT, tid_, address - address % sizeof word, nullptr);
    if (errno != 0) return 0;
    const unwind::Bytes bytes =
        unwind::slice({reinterpret_cast<const uint8_t*>(&word), sizeof word}, address % sizeof word, out.size());
    std::ranges::copy(bytes, out.begin());
    return bytes.size();
  }

 private:
  pid_t tid_;
};

class Aarch64Host final : public HostRegisters {
 public:
  bool reads_32_bit_programs() const override { return false; }

  std::optional<StoppedThread> read(pid_t tid) const override {
    GeneralSet set{};
    const std::optional<unwind::Bytes> bytes = move_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, set);
    if (!bytes) return std::nullopt;
    // A 32-bit program's set is too short to be read, but its thread has stopped all the same.
    const unwind::SavedRegisters saved =
        kAarch64.instructions.read_registers(*bytes).value_or(unwind::SavedRegisters());
    return StoppedThread{saved, call_exit_of(saved, kAarch64, TraceeCode(tid))};
  }

  unwind::Buffer read_vectors(pid_t tid) const override {
    std::array<uint8_t, 528> set{};
    const unwind::Bytes bytes = move_set(PTRACE_GETREGSET, tid, NT_FPREGSET, set).value_or(unwind::Bytes());
    return unwind::Buffer::copy_of(kAarch64.instructions.vector_registers(bytes));
  }

  // The kernel has settled what becomes of the call before it lets the thread stop, so this does what it would have. A
  // thread that it has set back already goes back one instruction more.
  void restart_call(pid_t tid, const SystemCall& call) const override {
    GeneralSet set{};
    if (!move_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, set)) return;
    set.front() = call.arguments.front();
    set.at(kAarch64.program_counter) -= kAarch64.system_call_size;
    move_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, set);
  }

  // The kernel keeps it, and shows it only for a thread that has the number of a call. Were that number left behind, it
  // would have no effect: only a result that asks for a restart makes the kernel look at it.
  std::optional<uint64_t> last_first_argument(pid_t tid) const override {
    int number = 0;
    if (!move_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, number)) return std::nullopt;
    const std::string text = read_file(proc_path(tid, "syscall")).value_or("");
    number = -1;
    move_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, number);
    const std::optional<SystemCall> call = parse_syscall_file(text, kAarch64).value_or(WaitPoint()).call;
    return call ? std::optional(call->arguments.front()) : std::nullopt;
  }

  // perf numbers them as DWARF does.
  uint64_t perf_mask() const override { return (uint64_t{1} << kAarch64.register_count()) - 1; }

  PerfRegisters from_perf(bool /*is_32_bit*/, std::span<const uint64_t> values) const override {
    unwind::Registers registers;
    for (unsigned reg = 0; reg < kAarch64.register_count(); ++reg) registers.set(reg, values[reg]);
    return {registers, values[kAarch64.stack_pointer]};
  }

 private:
  using GeneralSet = std::array<uint64_t, 34>;  // x0 to x30, sp, pc and the flags.

  // The part of `set` that the kernel has filled or taken.
  template <typename Set>
  static std::optional<unwind::Bytes> move_set(__ptrace_request request, pid_t tid, long kind, Set& set) {
    iovec range{&set, sizeof set};
    if (ptrace(request, tid, kind, &range) != 0) return std::nullopt;
    return unwind::Bytes(reinterpret_cast<const uint8_t*>(&set), range.iov_len);
  }
};

}  // namespace

#ifdef __aarch64__
const HostRegisters& host_registers() {
  static constexpr Aarch64Host kHost;
  return kHost;
}
#endif

}  // namespace pausestack::sampler
