#pragma once

#include <optional>
#include <vector>

#include "unwind/cfi/frame_rule.h"
#include "unwind/walk/decoder.h"

namespace pausestack::unwind {

/// A place in the code: the next instruction to run, or the one that a call returns to.
struct CodePoint {
  uint64_t pc;
  bool exact;

  /// An address inside the instruction in progress. A call may be the last instruction of its function.
  [[nodiscard]] uint64_t lookup_address() const { return exact ? pc : pc - 1; }
};

/// What following the code from an entry point tells about the frame at a later point.
struct FrameLayout {
  bool reached = false;              ///< Some path leads to the point, or into its function.
  bool may_leave = false;            ///< Some path ends in a jump or an instruction that cannot be followed.
  std::optional<FrameRule> from_sp;  ///< If the frame has a fixed size there.
  std::optional<FrameRule> from_fp;  ///< If the frame pointer is set up there.
  uint64_t least_size = 0;           ///< The frame address is at least this far above sp.
};

/// Follows every path from `entry`, through tail calls and linker stubs. `function` is where the point's own
/// function starts, if that is known.
FrameLayout trace_from_entry(Decoder& decoder, uint64_t entry, CodePoint point, std::optional<uint64_t> function);

/// Follows paths from `point` to a return, and gives the rule that each different one implies.
std::vector<FrameRule> trace_to_return(Decoder& decoder, CodePoint point);

/// The rule for a frame record: the caller's frame pointer, then the return address.
FrameRule frame_pointer_rule(const Architecture& architecture);

/// The rule for a return address `offset` bytes above sp, which loses all other registers if it is not on top.
FrameRule stack_slot_rule(const Architecture& architecture, uint64_t offset);

}  // namespace pausestack::unwind
