#pragma once

#include "unwind/arch/x86/decoder.h"
#include "unwind/frames/code_reader.h"

// Frames as the instructions build them. CodeReader and InstructionSet say what each function does.
namespace pausestack::unwind::x86 {

FrameLayout trace_from_entry(Decoder& decoder, uint64_t entry, CodePoint point, std::optional<uint64_t> function);
std::vector<FrameRule> trace_to_return(Decoder& decoder, CodePoint point);

/// For a frame that has saved no register, and has `size` bytes below its return address.
FrameRule plain_frame_rule(const Architecture& architecture, int64_t size);
FrameRule frame_pointer_rule(const Architecture& architecture);
FrameRule stack_slot_rule(const Architecture& architecture, uint64_t offset);

}  // namespace pausestack::unwind::x86
