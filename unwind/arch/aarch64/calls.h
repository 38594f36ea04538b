#pragma once

#include "unwind/frames/instruction_set.h"

namespace pausestack::unwind::aarch64 {

// Calls of functions, of linker stubs and of the kernel. InstructionSet and CodeReader say what each function does.

std::optional<Call> call_before(const Memory& code, uint64_t pc, const std::function<bool(uint64_t)>& is_code);
/// A call of one of the compiler's helpers for atomic operations counts as that operation.
std::optional<Step> step_at(const Memory& code, uint64_t address);
void find_transfers(Bytes code, uint64_t address, const std::function<void(const Transfer&)>& take);
std::vector<LinkerStub> linker_stubs(Bytes table, uint64_t address);
std::vector<uint32_t> system_call_numbers(const Memory& code, uint64_t pc);
bool is_generic_system_call(const Memory& code, uint64_t pc);
bool is_context_start(const Memory& code, uint64_t pc);
bool follows_clone(const Memory& code, uint64_t pc);

}  // namespace pausestack::unwind::aarch64
