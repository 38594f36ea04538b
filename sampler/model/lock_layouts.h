#pragma once

#include <sys/types.h>

#include <optional>

#include "sampler/model/system_call.h"

namespace pausestack::sampler {

/// Where a lock, or a thread that is being joined, has a thread's id.
struct OwnerWord {
  uint64_t address = 0;
  bool can_change = false;  ///< While the waiter sleeps, so that it has to be read in every pause.
};

/// How the resolver tells a source what to copy of a futex wait. Those bytes change as soon as the holder runs on, but
/// only the resolver knows a C library's layouts. Any thread may call it.
class LockLayouts {
 public:
  virtual ~LockLayouts() = default;

  /// Copies the bytes that show what `call`, which returns to `pc`, waits on. Nothing is returned for an object that
  /// records no owner.
  virtual std::optional<OwnerWord> copy_object(const SystemCall& call, uint64_t pc,
                                               const unwind::Architecture& architecture, const unwind::Memory& from,
                                               unwind::CopiedMemory& to) const = 0;

  /// The id that a thread writes into the locks that it takes. Nothing for an unknown C library.
  [[nodiscard]] virtual std::optional<pid_t> owner_id(uint64_t thread_pointer, const unwind::Architecture& architecture,
                                                      const unwind::Memory& memory) const = 0;
};

/// The highest id that Linux gives out.
inline constexpr uint32_t kMaxTid = 4'194'304;

/// The id in an owner word. 0 if it has none.
inline pid_t read_owner_id(const unwind::Memory& memory, uint64_t address) {
  constexpr uint64_t kIdBits = 0x3fffffff;  // The kernel has flags in the other two.
  const uint64_t id = memory.read_integer(address, 4).value_or(0) & kIdBits;
  return id <= kMaxTid ? static_cast<pid_t>(id) : 0;
}

}  // namespace pausestack::sampler
