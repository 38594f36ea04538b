#pragma once

#include "unwind/arch/x86/decoder.h"
#include "unwind/frames/instruction_set.h"

// Calls of functions, of linker stubs and of the kernel. InstructionSet and CodeReader say what each function does.
namespace pausestack::unwind::x86 {

std::optional<Call> call_before(Decoder& decoder, uint64_t pc, const std::function<bool(uint64_t)>& is_code);
std::vector<LinkerStub> linker_stubs_amd64(Bytes table, uint64_t address);
std::vector<uint32_t> system_call_numbers(const Memory& code, uint64_t pc);

}  // namespace pausestack::unwind::x86
