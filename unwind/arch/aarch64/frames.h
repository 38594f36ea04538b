#pragma once

#include "unwind/base/memory.h"
#include "unwind/frames/code_reader.h"

namespace pausestack::unwind::aarch64 {

// Frames as the instructions build them. CodeReader and InstructionSet say what each function does.

FrameLayout trace_from_entry(const Memory& code, uint64_t entry, CodePoint point, std::optional<uint64_t> function);
std::vector<FrameRule> trace_to_return(const Memory& code, CodePoint point);
bool may_pass(const Memory& code, uint64_t function, uint64_t pc, CodePoint leaf, const Registers& registers);
bool may_have_stale_cfi(const Memory& code, uint64_t pc);

FrameRule go_frame_rule(int64_t size);
FrameRule stub_rule(const Memory& code, uint64_t pc);
/// For the caller's frame pointer and the return address, `offset` bytes above the register `base`.
FrameRule frame_record_rule(unsigned base, int64_t offset);

}  // namespace pausestack::unwind::aarch64
