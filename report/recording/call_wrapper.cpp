#include "report/recording/call_wrapper.h"

#include "report/knowledge/known_paths.h"

namespace pausestack::report {

Id wrapper_frame(const Recording& recording, Id stack) {
  constexpr int kMostHelpers = 3;
  const Id innermost = recording.stacks[stack].frame;
  const bool is_innermost_named = !recording.function_name(recording.frames[innermost]).empty();
  for (int helpers = 0; helpers <= kMostHelpers && stack != kNone; ++helpers, stack = recording.stacks[stack].caller) {
    const Frame& frame = recording.frames[recording.stacks[stack].frame];
    const std::string_view name = recording.function_name(frame);
    if (name.find("syscall_cancel") != std::string_view::npos) continue;
    if (!name.empty() && is_innermost_named) return recording.stacks[stack].frame;
    // Without its debug file the helpers have no names, and what has called them must be the library's too.
    if (frame.module == kNone || !is_c_library(recording.modules[frame.module].path)) break;
    if (!name.empty()) return recording.stacks[stack].frame;
  }
  return innermost;
}

}  // namespace pausestack::report
