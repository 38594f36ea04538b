#pragma once

#include "unwind/frames/instruction_set.h"

namespace pausestack::unwind::aarch64 {

// What the kernel saves of a thread: for a signal handler, a tracer or a core file. InstructionSet says what each
// function does.

std::optional<FrameRule> signal_return_rule(const Memory& code, CodePoint point);
std::optional<uint64_t> interrupted_sp(const CopiedMemory& copy, uint64_t sp);
std::optional<SavedRegisters> read_registers(Bytes bytes);

}  // namespace pausestack::unwind::aarch64
