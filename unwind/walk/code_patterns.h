#pragma once

#include <optional>

#include "unwind/walk/code_analysis.h"

// Hand-written routines at the ends of a stack, whose call frame information is missing or wrong. They are known by
// their machine code, which survives stripping.
namespace pausestack::unwind {

/// The rule for the routine that a signal handler returns to, if `pc` is in it.
std::optional<FrameRule> signal_return_rule(const Architecture& architecture, const Memory& code, CodePoint point);

/// Whether a function started by makecontext returns to `pc`.
bool is_context_start(const Architecture& architecture, const Memory& code, uint64_t pc);

/// Whether `pc` is just past the system call that creates a thread.
bool follows_clone(const Memory& code, uint64_t pc);

}  // namespace pausestack::unwind
