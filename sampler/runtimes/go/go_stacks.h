#pragma once

#include <optional>

#include "unwind/walk/code_index.h"
#include "unwind/walk/stack_walker.h"

namespace pausestack::sampler {

// Go's stacks lie in its heap, and it runs parts of its runtime, and the vdso, on another stack.

/// The top of the running goroutine's stack, if `sp` is on it. `thread_pointer` is 0 if it is unknown.
std::optional<uint64_t> goroutine_stack_top(uint64_t sp, const unwind::Registers& registers, uint64_t thread_pointer,
                                            const unwind::Architecture& architecture, const unwind::Memory& memory);

/// An address just below the frames of the goroutine that a thread has left for the stack in `copy`.
std::optional<uint64_t> left_goroutine_sp(const unwind::Registers& registers, const unwind::Architecture& architecture,
                                          const unwind::CopiedMemory& copy);

/// The frames of a goroutine that no thread is on, or that its thread has left for the system stack.
unwind::RawStack walk_goroutine(unwind::StackWalker& walker, const unwind::AddressSpace& space,
                                const unwind::Registers& saved, const unwind::Memory& stack, bool has_started);
/// Adds those to a thread's frames, if they end on the system stack where it was entered from the goroutine.
void continue_into_goroutine(unwind::StackWalker& walker, const unwind::AddressSpace& space,
                             const unwind::Registers& saved, const unwind::Memory& stack, unwind::RawStack& frames);

/// For the walker.
unwind::RoutineRole go_routine_role(std::string_view name);

}  // namespace pausestack::sampler
