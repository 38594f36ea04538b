#pragma once

#include "unwind/frames/code_reader.h"

// What the kernel puts on the stack for a signal handler. InstructionSet says what each function does.
namespace pausestack::unwind::x86 {

std::optional<FrameRule> signal_return_rule_amd64(const Memory& code, CodePoint point);
std::optional<FrameRule> signal_return_rule_i386(const Memory& code, CodePoint point);
std::optional<uint64_t> interrupted_sp_amd64(const CopiedMemory& copy, uint64_t sp);
std::optional<uint64_t> interrupted_sp_i386(const CopiedMemory& copy, uint64_t sp);

}  // namespace pausestack::unwind::x86
