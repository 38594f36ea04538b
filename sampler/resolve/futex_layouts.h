#pragma once

#include "sampler/resolve/futex_wait.h"

namespace pausestack::sampler {

/// Knows the objects of glibc and musl by their layout, so it needs no symbols. Anything else is a plain futex. `copy`
/// is what FutexLayouts has copied.
FutexWait classify_futex(const FutexCall& futex, const unwind::Memory& copy);

class FutexLayouts final : public LockLayouts {
 public:
  [[nodiscard]] CLibrary library_at(const ProcessView& process, uint64_t pc) const override;
  std::optional<OwnerWord> copy_object(const FutexCall& futex, const unwind::Memory& from,
                                       unwind::CopiedMemory& to) const override;
  [[nodiscard]] std::optional<uint32_t> id_offset(uint64_t block, const unwind::Architecture& architecture,
                                                  const unwind::Memory& memory) const override;
  [[nodiscard]] std::optional<pid_t> owner_id(uint64_t thread_pointer, const unwind::Architecture& architecture,
                                              const unwind::Memory& memory) const override;
};

}  // namespace pausestack::sampler
