#pragma once

#include "sampler/model/process_view.h"

namespace pausestack::sampler {

inline constexpr size_t kMaxStackCopy = 64 << 20;

struct StackCopyRequest {
  const ProcessView& process;
  const unwind::Memory& memory;  ///< The quickest way to the process's memory now.
  const unwind::Registers& registers;
  uint64_t thread_pointer;  ///< 0 if unknown.
  size_t thread_count;
  size_t limit = kMaxStackCopy;
};

/// Copies a thread's stack from the red zone to its top, and any stack that it has left for the one it is on.
/// `spare` is used if it is large enough, which saves allocating while the thread is stopped.
/// False if the request's limit has cut a stack that is known to go on.
bool copy_stack(const StackCopyRequest& request, unwind::Buffer spare, unwind::CopiedMemory& copy);

/// Whether `copy`, which starts at sp, has all that a walk is likely to need.
bool is_whole_stack(const StackCopyRequest& request, const unwind::CopiedMemory& copy);

}  // namespace pausestack::sampler
