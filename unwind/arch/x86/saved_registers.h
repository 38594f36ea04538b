#pragma once

#include "unwind/frames/instruction_set.h"

// The kernel's register sets, as ptrace and core files have them.
namespace pausestack::unwind::x86 {

std::optional<SavedRegisters> read_registers_amd64(Bytes bytes);
std::optional<SavedRegisters> read_registers_i386(Bytes bytes);
Bytes vector_registers_amd64(Bytes bytes);

}  // namespace pausestack::unwind::x86
