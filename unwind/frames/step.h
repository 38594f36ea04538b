#pragma once

#include <cstdint>
#include <optional>

namespace pausestack::unwind {

/// Registers go by their DWARF numbers.
struct Operand {
  enum class Kind { kUnknown, kRegister, kConstant, kMemory };

  Kind kind = Kind::kUnknown;
  std::optional<unsigned> reg;  ///< For memory, the base of its address.
  std::optional<unsigned> index;
  uint64_t scale = 0;
  uint64_t number = 0;  ///< A constant, or what is added to an address.
  unsigned size = 0;    ///< In bytes.
};

/// What one instruction does to addresses and to the flow of control, in terms that suit any instruction set.
struct Step {
  enum class Kind {
    kCompute,  ///< to = some function of to and from, which `opcode` tells from others
    kConvert,  ///< The same, of `from` alone
    kCopy,
    kAddressOf,
    kAdd,  ///< to += from
    kPush,
    kPop,
    kLeave,
    kCompareAndSwap,
    kSwap,
    kCall,  ///< These go to `from`.
    kJump,
    kBranch,
    kBranchIfEqual,
    kBranchIfUnequal,
    kReturn,
    kTrap,
  };

  Kind kind = Kind::kCompute;
  unsigned size = 0;
  unsigned opcode = 0;
  Operand to, from;
  std::optional<Operand> partner;  ///< A copy to or from memory may move the next word as well, with this register.
  uint64_t base_change = 0;        ///< Added afterwards to the base register of the operand that is in memory.
  uint64_t clobbers = 0;           ///< One bit for each other register that it changes.

  [[nodiscard]] const Operand& memory_operand() const { return to.kind == Operand::Kind::kMemory ? to : from; }
  /// The copy that `partner` takes part in.
  [[nodiscard]] std::optional<Step> second_copy() const {
    if (!partner) return std::nullopt;
    Operand next = memory_operand();
    next.number += next.size;
    const bool is_store = to.kind == Operand::Kind::kMemory;
    return Step{.kind = Kind::kCopy, .to = is_store ? next : *partner, .from = is_store ? *partner : next};
  }
  [[nodiscard]] bool is_branch() const { return kind >= Kind::kBranch && kind <= Kind::kBranchIfUnequal; }
};

}  // namespace pausestack::unwind
