#pragma once

#include <vector>

#include "report/profile/call_tree.h"

namespace pausestack::report {

/// A line or function with its neighbours on the stack. Under recursion a sample counts once in each row, and may
/// count in several.
struct Butterfly {
  std::vector<Row> centre;   ///< Empty if the group was never there. A function has a row for each of its lines.
  Cost cost;                 ///< Of the centre as a whole.
  double self = 0;           ///< The part with nothing called from the centre.
  double unread = 0;         ///< The part in which a script was at the centre, and its native calls were not read.
  std::vector<Row> callers;  ///< The lines that call it.
  std::vector<Row> callees;  ///< The lines of what it calls.
};

/// For each frame, whether it is at `where`: FILE:LINE or a function. Throws std::runtime_error if none is.
std::vector<bool> find_centre(const Profile& profile, const std::string& where);

/// `is_centre` has an entry for each frame.
Butterfly find_butterfly(const Profile& profile, const Group& group, const std::vector<bool>& is_centre,
                         bool all_frames);

}  // namespace pausestack::report
