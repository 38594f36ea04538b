#pragma once

#include "sampler/target/program.h"
#include "unwind/base/memory.h"

namespace pausestack::sampler {

inline constexpr size_t kMaxStackCopy = 64 << 20;

struct StackCopyRequest {
  const ProgramImage& image;
  const unwind::Memory& memory;
  const unwind::Registers& registers;
  uint64_t thread_pointer;  ///< 0 if unknown.
  size_t thread_count;
};

/// A buffer for a stack that last had `size` bytes, with its page faults taken. With `rehearse` the kernel also copies
/// into it: after some milliseconds of sleep that code has left the caches, and a first copy takes twice as long.
unwind::Buffer prepare_stack_copy(size_t size, bool rehearse);

/// Copies a thread's stack from the red zone to its top, and any stack that it has left for the one it is on.
/// `spare` is used if it is large enough, which saves allocating while the thread is stopped.
void copy_stack(const StackCopyRequest& request, unwind::Buffer spare, unwind::CopiedMemory& copy);

}  // namespace pausestack::sampler
