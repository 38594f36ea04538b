#pragma once

#include <functional>
#include <span>

#include "sampler/runtimes/go/goroutine.h"
#include "unwind/base/memory.h"

namespace pausestack::sampler::go {

struct GoroutineCopy {
  uint64_t address;
  Goroutine goroutine;
  std::optional<unwind::Registers> registers;  ///< Nothing if it is running, or would not hold still.
  const unwind::CopiedMemory& stack;
};

/// Copies the goroutines at these addresses, without holding anything: each is read twice, and again if it has changed.
/// Those that have ended are left out. Returns how many were left out as their stacks went over a limit for all.
size_t copy_goroutines(const Layout& layout, const unwind::Architecture& architecture, const unwind::Memory& memory,
                       std::span<const uint64_t> addresses, const std::function<void(const GoroutineCopy&)>& visit);

}  // namespace pausestack::sampler::go
