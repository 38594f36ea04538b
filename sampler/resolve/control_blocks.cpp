#include "sampler/resolve/control_blocks.h"

#include <elf.h>

namespace pausestack::sampler {
namespace {

// The head of the list of robust mutexes follows the id, and says how far a mutex's word is from its link.
constexpr uint64_t kRobustOffsetAfterId = 0x18;
constexpr uint64_t kRobustOffset = -uint64_t{32};

}  // namespace

const ControlBlocks* ControlBlocks::of(const unwind::Architecture& architecture) {
  static constexpr ControlBlocks kOnAmd64{0x2d0, 0x30, 64, true};
  static constexpr ControlBlocks kOnAarch64{0xd0, 0x20, 16, false};
  if (architecture.elf_machine == EM_X86_64) return &kOnAmd64;
  return architecture.elf_machine == EM_AARCH64 ? &kOnAarch64 : nullptr;
}

uint64_t ControlBlocks::glibc_head_size() const { return glibc_id + kRobustOffsetAfterId + sizeof kRobustOffset; }

// One that the thread pointer points at has its own address in its first and third words.
std::optional<OwnerWord> ControlBlocks::glibc_thread_id(uint64_t block, const unwind::Memory& memory) const {
  if (block % alignment != 0 || block <= kMaxTid) return std::nullopt;
  const auto word = [&](uint64_t offset) { return memory.read_integer(block + offset, 8); };
  const bool is_block = is_at_thread_pointer ? word(0) == block && word(16) == block
                                             : word(glibc_id + kRobustOffsetAfterId) == kRobustOffset;
  return is_block ? std::optional(OwnerWord{block + glibc_id}) : std::nullopt;
}

std::optional<OwnerWord> ControlBlocks::musl_thread_id(uint64_t block, const unwind::Memory& memory) const {
  return memory.read_integer(block, 8) == block ? std::optional(OwnerWord{block + musl_id}) : std::nullopt;
}

// Its size changes with the release.
std::optional<OwnerWord> ControlBlocks::glibc_id_by_thread_pointer(uint64_t pointer,
                                                                   const unwind::Memory& memory) const {
  constexpr uint64_t kLargestBlock = 0x900;
  if (is_at_thread_pointer) return glibc_thread_id(pointer, memory);
  for (uint64_t size = alignment; size <= kLargestBlock; size += alignment) {
    if (const std::optional<OwnerWord> id = glibc_thread_id(pointer - size, memory)) return id;
  }
  return std::nullopt;
}

}  // namespace pausestack::sampler
