#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "unwind/frames/code_reader.h"

namespace pausestack::unwind {

/// A thread's registers as the kernel saved them when it left user code.
struct SavedRegisters {
  Registers general;
  uint64_t thread_pointer = 0;         ///< 0 if unknown.
  std::optional<int32_t> system_call;  ///< The number of the call that it was in.
};

/// A stub of the procedure linkage table, and the slot that it jumps through.
struct LinkerStub {
  uint64_t address, size, slot;
};

/// A call or a jump, to a fixed address or through a fixed slot.
struct Transfer {
  uint64_t start, end;  ///< Of the instructions that make it.
  bool is_call;
  std::optional<uint64_t> target, slot;
};

/// What one instruction set's code and frames look like. Each folder of unwind/arch implements it.
class InstructionSet {
 public:
  /// `code` must outlive the reader.
  [[nodiscard]] virtual std::unique_ptr<CodeReader> make_reader(const Memory& code) const = 0;

  /// For a frame whose size Go's table gives.
  [[nodiscard]] virtual FrameRule go_frame_rule(int64_t size) const = 0;
  /// The rules that may hold in a linker's stub, the likeliest first.
  [[nodiscard]] virtual std::vector<FrameRule> stub_rules(const Memory& code, uint64_t pc) const = 0;
  /// For a frame record: the caller's frame pointer, then the return address.
  [[nodiscard]] virtual FrameRule frame_pointer_rule() const = 0;
  /// For a return address `offset` bytes above sp. All other registers are lost if it is not on top.
  [[nodiscard]] virtual FrameRule stack_slot_rule(uint64_t offset) const = 0;

  /// The rule for the routine that a signal handler returns to, if `point` is in it.
  [[nodiscard]] virtual std::optional<FrameRule> signal_return_rule(const Memory& code, CodePoint point) const = 0;
  /// If `sp` is on an alternate signal stack, the stack pointer of the code that the signal interrupted.
  [[nodiscard]] virtual std::optional<uint64_t> interrupted_sp(const CopiedMemory& stack, uint64_t sp) const = 0;
  /// Whether a function started by makecontext returns to `pc`.
  [[nodiscard]] virtual bool is_context_start(const Memory& code, uint64_t pc) const = 0;
  /// Whether `pc` is just past the system call that creates a thread.
  [[nodiscard]] virtual bool follows_clone(const Memory& code, uint64_t pc) const = 0;
  /// The stubs in a table that lies at `address`.
  [[nodiscard]] virtual std::vector<LinkerStub> linker_stubs(Bytes table, uint64_t address) const = 0;
  /// Lists the transfers in `code`, which lies at `address`. Only a link register makes that necessary.
  virtual void find_transfers(Bytes /*code*/, uint64_t /*address*/,
                              const std::function<void(const Transfer&)>& /*take*/) const {}
  /// Whether `pc` is in a prologue or epilogue, where compilers for this instruction set let their CFI lag behind.
  [[nodiscard]] virtual bool may_have_stale_cfi(const Memory& /*code*/, uint64_t /*pc*/) const { return false; }

  /// Whether the instruction at `pc` makes a system call.
  [[nodiscard]] virtual bool is_system_call(const Memory& code, uint64_t pc) const = 0;
  /// Whether the system call that returns to `pc` is the one in libc's syscall(), which anybody may call.
  [[nodiscard]] virtual bool is_generic_system_call(const Memory& code, uint64_t pc) const = 0;
  /// The numbers that the code before `pc` may have loaded for a system call, the nearest first.
  [[nodiscard]] virtual std::vector<uint32_t> system_call_numbers(const Memory& code, uint64_t pc) const = 0;

  /// Reads the kernel's elf_gregset_t. Nothing if `bytes` are too few.
  [[nodiscard]] virtual std::optional<SavedRegisters> read_registers(Bytes bytes) const = 0;
  /// The vector registers in the kernel's elf_fpregset_t, 16 bytes each.
  [[nodiscard]] virtual Bytes vector_registers(Bytes bytes) const = 0;

  /// Where Go saves the frame pointer of a frame of `size`, counted from the frame address. Nothing if it keeps none.
  [[nodiscard]] virtual std::optional<int64_t> go_frame_pointer_slot(int64_t size) const = 0;
  /// The address of the goroutine that a thread runs.
  [[nodiscard]] virtual std::optional<uint64_t> goroutine(const Memory& memory, const Registers& registers,
                                                          uint64_t thread_pointer) const = 0;

 protected:
  ~InstructionSet() = default;
};

}  // namespace pausestack::unwind
