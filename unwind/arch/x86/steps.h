#pragma once

#include "unwind/arch/x86/decoder.h"
#include "unwind/frames/step.h"

namespace pausestack::unwind::x86 {

/// Nothing for 32-bit code.
std::optional<Step> step_at(Decoder& decoder, uint64_t address);

}  // namespace pausestack::unwind::x86
