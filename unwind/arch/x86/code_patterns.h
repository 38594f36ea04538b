#pragma once

#include <string_view>

#include "unwind/base/memory.h"

// Hand-written routines at the ends of a stack, whose call frame information is missing or wrong. They are known by
// their machine code, which survives stripping.
namespace pausestack::unwind::x86 {

/// Whether the code at `address` is `pattern`, which has at most 16 bytes.
bool is_at(const Memory& code, uint64_t address, std::string_view pattern);

bool is_context_start_amd64(const Memory& code, uint64_t pc);
bool is_context_start_i386(const Memory& code, uint64_t pc);
bool follows_clone(const Memory& code, uint64_t pc);

}  // namespace pausestack::unwind::x86
