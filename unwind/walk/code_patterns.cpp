#include "unwind/walk/code_patterns.h"

#include <array>
#include <string_view>

namespace pausestack::unwind {
namespace {

using namespace std::string_view_literals;

bool is_at(const Memory& code, uint64_t address, std::string_view pattern) {
  std::array<uint8_t, 16> bytes{};
  return as_text(Bytes(bytes).first(code.read(address, bytes))).starts_with(pattern);
}

// The routine ends in a system call instruction of two bytes, which an exact pc may have come to.
bool is_in_routine(const Memory& code, CodePoint point, std::string_view routine) {
  return is_at(code, point.pc, routine) || (point.exact && is_at(code, point.pc + 2 - routine.size(), routine));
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

}  // namespace

std::optional<FrameRule> signal_return_rule(const Architecture& architecture, const Memory& code, CodePoint point) {
  if (!architecture.is_64_bit()) return signal_return_rule_i386(code, point);
  // mov $SYS_rt_sigreturn, %rax; syscall
  if (!is_in_routine(code, point, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) &&
      !is_in_routine(code, point, "\xb8\x0f\0\0\0\x0f\x05"sv)) {
    return std::nullopt;
  }

  // sp points to a ucontext_t, whose registers start 40 bytes in, in this order.
  constexpr std::array<unsigned, Registers::kCount> kOrder = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
  FrameRule rule{.base = architecture.stack_pointer, .offset = 40, .is_signal_frame = true};
  for (int64_t offset = 0; const unsigned reg : kOrder) rule.saved.push_back({.reg = reg, .offset = 8 * offset++});
  return rule;
}

bool is_context_start(const Architecture& architecture, const Memory& code, uint64_t pc) {
  if (!architecture.is_64_bit()) return is_at(code, pc, "\x8d\x24\x9c");  // lea (%esp,%ebx,4), %esp
  // mov %rbx, %rsp; mov (%rsp), %rdi. The lazy binder has the first of these too.
  return is_at(code, is_at(code, pc, "\xf3\x0f\x1e\xfa") ? pc + 4 : pc, "\x48\x89\xdc\x48\x8b\x3c\x24");
}

bool follows_clone(const Memory& code, uint64_t pc) {
  // The call, a test of its result, and then the xor of ebp with itself by which the ABI marks the outermost frame.
  constexpr size_t kBefore = 32;
  constexpr size_t kAfter = 16;
  const Buffer window = code.read_buffer(pc - kBefore, kBefore + kAfter);
  const std::string_view text = as_text(window.bytes());
  for (const std::string_view call : {"\x0f\x05\x85\xc0"sv, "\x0f\x05\x48\x85\xc0"sv}) {
    const size_t at = text.find(call);
    if (at < kBefore && text.substr(at, kAfter).find("\x31\xed") != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace pausestack::unwind
