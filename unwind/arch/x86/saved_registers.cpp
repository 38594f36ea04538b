#include "unwind/arch/x86/saved_registers.h"

namespace pausestack::unwind::x86 {
namespace {

struct KernelRegistersAmd64 {
  uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, original_ax, ip, cs, flags, sp, ss;
  uint64_t fs_base, gs_base, ds, es, fs, gs;
};

struct KernelRegistersI386 {
  uint32_t bx, cx, dx, si, di, bp, ax, ds, es, fs, gs, original_ax, ip, cs, flags, sp, ss;
};

// `values` are in the order of their DWARF numbers. Outside a system call the kernel puts -1 in `original_ax`.
SavedRegisters saved_from(std::initializer_list<uint64_t> values, uint64_t original_ax, uint64_t thread_pointer) {
  SavedRegisters saved{.thread_pointer = thread_pointer};
  for (unsigned reg = 0; const uint64_t value : values) saved.general.set(reg++, value);
  const auto number = static_cast<int32_t>(original_ax);
  if (number >= 0) saved.system_call = number;
  return saved;
}

}  // namespace

std::optional<SavedRegisters> read_registers_amd64(Bytes bytes) {
  const std::optional<KernelRegistersAmd64> r = load<KernelRegistersAmd64>(bytes);
  if (!r) return std::nullopt;
  return saved_from({r->ax, r->dx, r->cx, r->bx, r->si, r->di, r->bp, r->sp, r->r8, r->r9, r->r10, r->r11, r->r12,
                     r->r13, r->r14, r->r15, r->ip},
                    r->original_ax, r->fs_base);
}

std::optional<SavedRegisters> read_registers_i386(Bytes bytes) {
  const std::optional<KernelRegistersI386> r = load<KernelRegistersI386>(bytes);
  if (!r) return std::nullopt;
  return saved_from({r->ax, r->cx, r->dx, r->bx, r->sp, r->bp, r->si, r->di, r->ip}, r->original_ax, 0);
}

// The set is what the fxsave instruction stores.
Bytes vector_registers_amd64(Bytes bytes) {
  constexpr uint64_t kFirstXmm = 160;
  constexpr uint64_t kAllXmm = 256;
  return slice(bytes, kFirstXmm, kAllXmm);
}

}  // namespace pausestack::unwind::x86
