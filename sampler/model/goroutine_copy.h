#pragma once

#include <cstdint>
#include <optional>

#include "unwind/base/architecture.h"

namespace pausestack::sampler::go {

/// The goroutine that a thread was running.
struct CurrentGoroutine {
  uint64_t id = 0;
  uint64_t stack_low = 0, stack_high = 0;
  /// Where it was left for the system stack. Its own is then among the thread's copies.
  std::optional<unwind::Registers> left_at;

  [[nodiscard]] bool has_on_stack(uint64_t address) const { return address >= stack_low && address < stack_high; }
};

}  // namespace pausestack::sampler::go
