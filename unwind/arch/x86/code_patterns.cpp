#include "unwind/arch/x86/code_patterns.h"

#include <array>
#include <string_view>

namespace pausestack::unwind::x86 {

using namespace std::string_view_literals;

bool is_at(const Memory& code, uint64_t address, std::string_view pattern) {
  std::array<uint8_t, 16> bytes{};
  const size_t size = code.read(address, std::span(bytes).first(pattern.size()));
  return as_text(Bytes(bytes).first(size)) == pattern;
}

bool is_context_start_amd64(const Memory& code, uint64_t pc) {
  constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";
  const uint64_t start = is_at(code, pc, kEndbr64) ? pc + kEndbr64.size() : pc;
  // Boost.Context's: push %rbp; jmp *%rbx, and here xor %rdi, %rdi; call _exit.
  if (is_at(code, pc - 3, "\x55\xff\xe3") && is_at(code, start, "\x48\x31\xff\xe8")) return true;
  // mov %rbx, %rsp; mov (%rsp), %rdi. The lazy binder has the first of these too.
  return is_at(code, start, "\x48\x89\xdc\x48\x8b\x3c\x24");
}

bool is_context_start_i386(const Memory& code, uint64_t pc) {
  return is_at(code, pc, "\x8d\x24\x9c");  // lea (%esp,%ebx,4), %esp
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

}  // namespace pausestack::unwind::x86
