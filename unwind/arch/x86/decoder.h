#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "unwind/base/architecture.h"
#include "unwind/base/memory.h"

struct cs_insn;

namespace pausestack::unwind::x86 {

/// What one instruction does to the flow of control, the stack pointer (sp) and the frame pointer (fp).
struct Instruction {
  enum class Kind {
    kOther,
    kPadding,
    kPush,
    kPushFp,
    kPop,
    kPopFp,
    kAddSp,     ///< sp += amount
    kLoseSp,    ///< sp changes by an amount known only at run time
    kFpFromSp,  ///< fp = sp + amount
    kSpFromFp,  ///< sp = fp + amount
    kStoreFp,   ///< [sp + amount] = fp
    kLoadFp,    ///< fp = [sp + amount]
    kLoseFp,
    kLeave,
    kCall,
    kJump,
    kBranch,
    kReturn,
    kTrap,
  };

  Kind kind = Kind::kOther;
  unsigned size = 0;
  int64_t amount = 0;
  std::optional<uint64_t> target;  ///< Of a direct call or jump.
  std::optional<uint64_t> slot;    ///< The fixed address that an indirect one reads its target from.
};

class Decoder {
 public:
  /// `code` must outlive the decoder.
  Decoder(const Architecture& architecture, const Memory& code);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  [[nodiscard]] const Architecture& architecture() const { return architecture_; }
  [[nodiscard]] const Memory& code() const { return code_; }

  /// Nothing if the bytes are unreadable or no instruction.
  std::optional<Instruction> decode(uint64_t address);
  /// The same as Capstone has it, valid until the next is decoded. Null if there is none.
  const cs_insn* disassemble(uint64_t address);

 private:
  const Architecture& architecture_;
  const Memory& code_;
  size_t handle_ = 0;
  cs_insn* decoded_ = nullptr;
};

}  // namespace pausestack::unwind::x86
