#pragma once

#include <optional>

#include "unwind/walk/code_index.h"

namespace pausestack::sampler {

// Go's stacks lie in its heap, and it runs parts of its runtime, and the vdso, on another stack.

/// The top of the running goroutine's stack, if `sp` is on it. `thread_pointer` is 0 if it is unknown.
std::optional<uint64_t> goroutine_stack_top(uint64_t sp, const unwind::Registers& registers, uint64_t thread_pointer,
                                            const unwind::Architecture& architecture, const unwind::Memory& memory);

/// An address just below the frames of the goroutine that a thread has left for the stack in `copy`.
std::optional<uint64_t> left_goroutine_sp(const unwind::Registers& registers, const unwind::Architecture& architecture,
                                          const unwind::CopiedMemory& copy);

/// For the walker.
unwind::RoutineRole go_routine_role(std::string_view name);

}  // namespace pausestack::sampler
