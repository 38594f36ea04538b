#pragma once

#include <optional>
#include <vector>

#include "unwind/frames/expression.h"

namespace pausestack::unwind {

/// How to get the caller's registers at one address.
struct FrameRule {
  struct Saved {
    unsigned reg;
    int64_t offset = 0;  ///< From the canonical frame address, unless there is an expression.
    Expression expression;
    bool lost = false;
    std::optional<unsigned> holder;  ///< The register that has it, if it is not in memory.
  };

  /// The canonical frame address (the caller's stack pointer) is `base` + `offset`, unless there is an expression.
  unsigned base = 0;
  int64_t offset = 0;
  Expression expression;
  /// Callee-saved registers that are not listed keep their values.
  std::vector<Saved> saved;
  bool is_root = false;          ///< There is no caller.
  bool is_signal_frame = false;  ///< The "caller" was interrupted, so its pc is exact.
  bool has_open_size = false;    ///< The frame may go on above its frame address, by how much is not known.

  [[nodiscard]] bool needs(unsigned reg) const;
  /// Whether the expression starts by loading a word from below where `reg` points.
  [[nodiscard]] bool loads_below(unsigned reg) const;
  /// Where in memory `reg` is saved, counted from the frame address.
  [[nodiscard]] std::optional<int64_t> slot_of(unsigned reg) const;
  /// Whether the return address has not left the link register.
  [[nodiscard]] bool is_leaf() const;
};

std::optional<uint64_t> frame_address(const FrameRule& rule, const Architecture& architecture,
                                      const Registers& registers, const Memory& stack);

/// The caller's registers. Those that cannot be read, the pc among them, are unknown.
Registers apply(const FrameRule& rule, uint64_t frame_address, const Architecture& architecture,
                const Registers& registers, const Memory& stack);

}  // namespace pausestack::unwind
