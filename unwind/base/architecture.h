#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace pausestack::unwind {

/// What differs between instruction sets. Registers go by their DWARF numbers.
struct Architecture {
  uint16_t elf_machine;
  unsigned word_size;
  unsigned stack_pointer;
  unsigned frame_pointer;
  unsigned program_counter;  ///< Also the return address column.
  uint32_t callee_saved;     ///< One bit for each register that a call preserves, but for the stack pointer.

  [[nodiscard]] constexpr bool is_64_bit() const { return word_size == 8; }
  [[nodiscard]] constexpr bool preserves(unsigned reg) const { return ((callee_saved >> reg) & 1U) != 0; }
  [[nodiscard]] constexpr uint64_t truncate(uint64_t value) const { return is_64_bit() ? value : value & 0xffffffffU; }
};

// rax rdx rcx rbx rsi rdi rbp rsp r8..r15 rip
inline constexpr Architecture kAmd64{62, 8, 7, 6, 16, 0b1111'0000'0100'1000};
// eax ecx edx ebx esp ebp esi edi eip
inline constexpr Architecture kI386{3, 4, 4, 5, 8, 0b1110'1000};

/// A register file in which any register may be unknown.
class Registers {
 public:
  static constexpr unsigned kCount = 17;

  [[nodiscard]] std::optional<uint64_t> get(uint64_t reg) const {
    if (reg >= kCount || ((known_ >> reg) & 1U) == 0) return std::nullopt;
    return values_[reg];
  }

  void set(unsigned reg, std::optional<uint64_t> value) {
    values_[reg] = value.value_or(0);
    known_ = value ? known_ | (1U << reg) : known_ & ~(1U << reg);
  }

 private:
  std::array<uint64_t, kCount> values_{};
  uint32_t known_ = 0;
};

}  // namespace pausestack::unwind
