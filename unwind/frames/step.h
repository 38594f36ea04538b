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
  uint64_t clobbers = 0;  ///< One bit for each other register that it changes.

  [[nodiscard]] bool is_branch() const { return kind >= Kind::kBranch && kind <= Kind::kBranchIfUnequal; }
};

}  // namespace pausestack::unwind
