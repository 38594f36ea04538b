#pragma once

#include "unwind/base/architecture.h"

namespace pausestack::unwind {

/// rax rdx rcx rbx rsi rdi rbp rsp r8..r15 rip
extern const Architecture kAmd64;
/// eax ecx edx ebx esp ebp esi edi eip
extern const Architecture kI386;

}  // namespace pausestack::unwind
