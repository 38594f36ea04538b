#pragma once

#include <string>
#include <vector>

#include "report/analysis/places.h"

namespace pausestack::report {

/// For each frame, whether it is at FILE:LINE, where FILE is the end of a path, or in a function whose name has the
/// pattern in it, as text or as an extended regular expression. If `must_be_valid`, throws std::invalid_argument for a
/// bad expression that is no part of a name either.
std::vector<bool> match_frames(const Places& places, const std::string& pattern, bool must_be_valid = true);

/// The same, but if some function has just that name, only that one.
std::vector<bool> match_frames_closely(const Places& places, const std::string& pattern);

}  // namespace pausestack::report
