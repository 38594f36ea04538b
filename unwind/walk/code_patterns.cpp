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

}  // namespace

std::optional<FrameRule> signal_return_rule(const Architecture& architecture, const Memory& code, CodePoint point) {
  if (!architecture.is_64_bit()) return std::nullopt;  // There the vdso has the routine, with its CFI.
  bool found = false;
  for (const std::string_view pattern : {"\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv, "\xb8\x0f\0\0\0\x0f\x05"sv}) {
    // mov $SYS_rt_sigreturn, %rax; syscall
    found |= is_at(code, point.pc, pattern) || (point.exact && is_at(code, point.pc + 2 - pattern.size(), pattern));
  }
  if (!found) return std::nullopt;

  // sp points to a ucontext_t, whose registers start 40 bytes in, in this order.
  constexpr std::array<unsigned, Registers::kCount> kOrder = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
  FrameRule rule{.base = architecture.stack_pointer, .offset = 40, .is_signal_frame = true};
  for (int64_t offset = 0; const unsigned reg : kOrder) rule.saved.push_back({.reg = reg, .offset = 8 * offset++});
  return rule;
}

bool is_context_start(const Architecture& architecture, const Memory& code, uint64_t pc) {
  if (!architecture.is_64_bit()) return is_at(code, pc, "\x8d\x24\x9c");                  // lea (%esp,%ebx,4), %esp
  return is_at(code, is_at(code, pc, "\xf3\x0f\x1e\xfa") ? pc + 4 : pc, "\x48\x89\xdc");  // mov %rbx, %rsp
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
