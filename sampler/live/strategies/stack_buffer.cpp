#include "sampler/live/strategies/stack_buffer.h"

#include <unistd.h>

#include <algorithm>

#include "sampler/os/process_memory.h"

namespace pausestack::sampler {

// The rehearsal reads our own memory. A read of the target's waits while it forks or unmaps, and would put the sample
// off until that is over.
void prepare_stack_buffer(Capture& capture, bool rehearse) {
  constexpr size_t kMostTouched = 64 << 10;
  constexpr size_t kMostPrepared = 1 << 20;
  static const ThreadMemory kOwnMemory(getpid());
  if (!is_runnable(capture.thread->state())) return;
  const size_t size = std::min(capture.thread->last_sample().stack_size, kMostPrepared);
  capture.spare = unwind::Buffer(size + size / 8 + 1024);
  const std::span<uint8_t> bytes = capture.spare.writable();
  if (bytes.size() < kMostTouched) std::ranges::fill(bytes, 0);  // Takes its page faults now.
  if (rehearse) static_cast<void>(kOwnMemory.read(reinterpret_cast<uintptr_t>(bytes.data()), bytes.last(256)));
  capture.snapshot.stack.reserve();
}

}  // namespace pausestack::sampler
