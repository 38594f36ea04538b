#pragma once

#include "sampler/model/lock_layouts.h"

namespace pausestack::sampler {

/// Where the C libraries keep what they know of a thread, on one instruction set. Its address is the pthread_t.
struct ControlBlocks {
  uint32_t glibc_id, musl_id;  ///< The offsets of the thread's id.
  uint64_t alignment;          ///< Of glibc's.
  bool is_at_thread_pointer;   ///< Else it ends there.

  /// Null if we know no layouts for it.
  static const ControlBlocks* of(const unwind::Architecture& architecture);

  /// How much of one of glibc's it takes to know it.
  [[nodiscard]] uint64_t glibc_head_size() const;
  /// Where a thread has its id. Nothing unless `block` is the control block of a thread of that library's.
  [[nodiscard]] std::optional<OwnerWord> glibc_thread_id(uint64_t block, const unwind::Memory& memory) const;
  [[nodiscard]] std::optional<OwnerWord> musl_thread_id(uint64_t block, const unwind::Memory& memory) const;
  [[nodiscard]] std::optional<OwnerWord> glibc_id_by_thread_pointer(uint64_t pointer,
                                                                    const unwind::Memory& memory) const;
};

}  // namespace pausestack::sampler
