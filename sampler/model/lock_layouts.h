#pragma once

#include <sys/types.h>

#include <optional>

#include "sampler/model/process_view.h"
#include "sampler/model/system_call.h"

namespace pausestack::sampler {

/// The highest id that Linux gives out.
inline constexpr uint32_t kMaxTid = 4'194'304;

/// Where a lock, or a thread that is being joined, has a thread's id.
struct OwnerWord {
  uint64_t address = 0;
  bool can_change = false;  ///< While the waiter sleeps, so that it has to be read in every pause.
  uint32_t id_offset = 0;   ///< If set, the word points at a thread's control block, which has the id there.

  auto operator<=>(const OwnerWord&) const = default;

  /// 0 if it has none.
  [[nodiscard]] pid_t read_id(const unwind::Memory& memory) const {
    constexpr uint64_t kIdBits = 0x3fffffff;  // The kernel has flags in the other two.
    const uint64_t place = id_offset == 0 ? address : memory.read_integer(address, 8).value_or(0) + id_offset;
    const uint64_t id = memory.read_integer(place, 4).value_or(0) & kIdBits;
    return id <= kMaxTid ? static_cast<pid_t>(id) : 0;
  }
};

/// Whose code makes a call.
enum class CLibrary { kNone, kGlibc, kMusl };

struct FutexCall {
  SystemCall call;
  uint64_t pc;  ///< Where it returns to.
  const unwind::Architecture& architecture;
  CLibrary library;
};

/// How the resolver tells a source what to copy of a futex wait. Those bytes change as soon as the holder runs on, but
/// only the resolver knows a C library's layouts. Any thread may call it.
class LockLayouts {
 public:
  virtual ~LockLayouts() = default;

  [[nodiscard]] virtual CLibrary library_at(const ProcessView& process, uint64_t pc) const = 0;

  /// Copies the bytes that show what the call waits on. Nothing is returned for an object that records no owner.
  virtual std::optional<OwnerWord> copy_object(const FutexCall& futex, const unwind::Memory& from,
                                               unwind::CopiedMemory& to) const = 0;

  /// The id that a thread writes into the locks that it takes. Nothing for an unknown C library.
  [[nodiscard]] virtual std::optional<pid_t> owner_id(uint64_t thread_pointer, const unwind::Architecture& architecture,
                                                      const unwind::Memory& memory) const = 0;
};

}  // namespace pausestack::sampler
