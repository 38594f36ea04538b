#pragma once

#include <array>

#include "report/recording/sample.h"
#include "sampler/model/lock_layouts.h"
#include "sampler/resolve/control_blocks.h"

namespace pausestack::sampler {

/// A futex call's own arguments.
struct FutexRequest {
  uint64_t address;
  int command;
  uint32_t expected;
  bool is_private;
  const ControlBlocks* blocks;  ///< Set if the layouts of a C library are asked about it.
};

/// What a futex call waits on, as far as the call and the bytes around the futex word show.
struct FutexWait {
  report::WaitKind kind = report::WaitKind::kFutex;
  uint64_t address = 0;  ///< Of the whole object. 0 if the word is not in it.
  std::optional<OwnerWord> owner;
  bool timed = false;
  bool is_shared = false;
  bool may_be_stream = false;    ///< It is laid out as the lock of a FILE.
  std::optional<int> stream_fd;  ///< Where that layout has it.

  auto operator<=>(const FutexWait&) const = default;
};

template <typename T>
std::optional<T> read_object(const unwind::Memory& memory, uint64_t address) {
  std::array<uint8_t, sizeof(T)> bytes{};
  return memory.read(address, bytes) == sizeof(T) ? unwind::load<T>(bytes) : std::nullopt;
}

}  // namespace pausestack::sampler
