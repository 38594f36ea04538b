#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "unwind/frames/frame_rule.h"
#include "unwind/frames/step.h"

namespace pausestack::unwind {

/// A place in the code: the next instruction to run, or the one that a call returns to.
struct CodePoint {
  uint64_t pc;
  bool exact;

  /// An address inside the instruction in progress. A call may be the last instruction of its function.
  [[nodiscard]] uint64_t lookup_address() const { return exact ? pc : pc - 1; }
};

/// A call instruction.
struct Call {
  std::optional<uint64_t> target;  ///< Nothing if it calls through a pointer.
};

/// What following the code from an entry point tells about the frame at a later point.
struct FrameLayout {
  bool reached = false;              ///< Some path leads to the point, or into its function.
  bool may_leave = false;            ///< Some path ends in a jump or an instruction that cannot be followed.
  std::optional<FrameRule> from_sp;  ///< If the frame has a fixed size there.
  std::optional<FrameRule> from_fp;  ///< If the frame pointer is set up there.
  uint64_t least_size = 0;           ///< The frame address is at least this far above sp.
};

/// Works frames out from the machine code of one address space.
class CodeReader {
 public:
  virtual ~CodeReader() = default;

  /// The call that returns to `pc`. Bytes that read as a call to an address that `is_code` denies are none.
  virtual std::optional<Call> call_before(uint64_t pc, const std::function<bool(uint64_t)>& is_code) = 0;

  /// Follows every path from `entry`, through tail calls and linker stubs. `function` is where the point's own
  /// function starts, if that is known.
  virtual FrameLayout trace_from_entry(uint64_t entry, CodePoint point, std::optional<uint64_t> function) = 0;

  /// Follows paths from `point` to a return, and gives the rule that each different one implies.
  virtual std::vector<FrameRule> trace_to_return(CodePoint point) = 0;

  /// Whether the constants that `function` passes in the call that returns to `pc` can be those that `registers` have
  /// at `leaf`, in what it calls.
  virtual bool may_pass(uint64_t /*function*/, uint64_t /*pc*/, CodePoint /*leaf*/, const Registers& /*registers*/) {
    return true;
  }

  /// Nothing if there is no instruction at `address`, or calls do not pass their arguments in registers.
  virtual std::optional<Step> step_at(uint64_t address) = 0;
};

}  // namespace pausestack::unwind
