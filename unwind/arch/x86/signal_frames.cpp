#include "unwind/arch/x86/signal_frames.h"

#include "unwind/arch/x86/code_patterns.h"
#include "unwind/arch/x86/x86.h"

namespace pausestack::unwind::x86 {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kSignalFrameReach = 256 << 10;

// The routine ends in a system call instruction of two bytes, which an exact pc may have come to.
bool is_in_routine(const Memory& code, CodePoint point, std::string_view routine) {
  return is_at(code, point.pc, routine) || (point.exact && is_at(code, point.pc + 2 - routine.size(), routine));
}

}  // namespace

std::optional<FrameRule> signal_return_rule_amd64(const Memory& code, CodePoint point) {
  // mov $SYS_rt_sigreturn, %rax; syscall
  if (!is_in_routine(code, point, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) &&
      !is_in_routine(code, point, "\xb8\x0f\0\0\0\x0f\x05"sv)) {
    return std::nullopt;
  }

  // sp points to a ucontext_t, whose registers start 40 bytes in, in this order.
  constexpr std::array<unsigned, 17> kOrder = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
  FrameRule rule{.base = kAmd64.stack_pointer, .offset = 40, .is_signal_frame = true};
  for (int64_t offset = 0; const unsigned reg : kOrder) rule.saved.push_back({.reg = reg, .offset = 8 * offset++});
  return rule;
}

// Not every kernel's vdso has CFI for its two routines.
std::optional<FrameRule> signal_return_rule_i386(const Memory& code, CodePoint point) {
  // Where the sigcontext starts: past the signal's number, and for SA_SIGINFO past two pointers, the siginfo and the
  // head of the ucontext too.
  FrameRule rule{.base = kI386.stack_pointer, .is_signal_frame = true};
  if (is_in_routine(code, point, "\xb8\xad\0\0\0\xcd\x80"sv)) {  // mov $SYS_rt_sigreturn, %eax; int $0x80
    rule.offset = 160;
  } else if (is_at(code, point.pc, "\x58\xb8\x77\0\0\0\xcd\x80"sv)) {  // pop %eax; mov $SYS_sigreturn, %eax; int $0x80
    rule.offset = 4;
  } else if (!point.exact || !is_in_routine(code, point, "\xb8\x77\0\0\0\xcd\x80"sv)) {
    return std::nullopt;
  }
  for (unsigned reg = 0; reg < kI386.program_counter; ++reg)
    rule.saved.push_back({.reg = reg, .offset = 44 - 4 * int64_t{reg}});
  rule.saved.push_back({.reg = kI386.program_counter, .offset = 56});
  return rule;
}

// If sp is on an alternate signal stack, the kernel's frame there says so, and where the thread was before.
std::optional<uint64_t> interrupted_sp_amd64(const CopiedMemory& copy, uint64_t sp) {
  struct Context {
    uint64_t flags, link, stack, stack_flags, stack_size;
    std::array<uint64_t, 15> registers;
    uint64_t sp;
  };
  const uint64_t first = (sp + 15) & ~uint64_t{15};
  const Bytes bytes = slice(copy.from(first), 0, kSignalFrameReach);
  for (size_t offset = 0; offset + sizeof(Context) <= bytes.size(); offset += 16) {
    // The flags of a real frame always have UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS.
    if ((load<uint64_t>(bytes, offset).value_or(0) | 1U) != 7) continue;
    const Context context = load<Context>(bytes, offset).value_or(Context());
    const bool holds_frame =
        sp - context.stack < context.stack_size && first + offset - context.stack < context.stack_size;
    if (context.link == 0 && holds_frame && context.sp - context.stack >= context.stack_size) return context.sp;
  }
  return std::nullopt;
}

// A plain i386 signal frame does not say which stack it is on. It is known by its segment registers.
std::optional<uint64_t> interrupted_sp_i386(const CopiedMemory& copy, uint64_t sp) {
  struct Context {
    uint32_t gs, fs, es, ds, di, si, bp, sp, bx, dx, cx, ax, trap, error, ip, cs, flags, sp_again, ss;
  };
  constexpr uint16_t kCodeSegment = 0x23;
  constexpr uint16_t kDataSegment = 0x2b;
  const Bytes bytes = slice(copy.from(sp & ~uint64_t{3}), 0, kSignalFrameReach);
  for (size_t offset = 0; offset + sizeof(Context) <= bytes.size(); offset += 4) {
    if (load<uint16_t>(bytes, offset + offsetof(Context, cs)) != kCodeSegment) continue;
    const Context context = load<Context>(bytes, offset).value_or(Context());
    if (static_cast<uint16_t>(context.ss) == kDataSegment && context.sp == context.sp_again &&
        copy.from(context.sp).empty()) {
      return context.sp;
    }
  }
  return std::nullopt;
}

}  // namespace pausestack::unwind::x86
