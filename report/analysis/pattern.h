#pragma once

#include <string>
#include <vector>

#include "report/analysis/places.h"

namespace pausestack::report {

/// Whether a pattern is FILE:LINE rather than one for functions.
bool is_line_pattern(const std::string& pattern);

/// For each frame, whether it is at FILE:LINE, where FILE is the end of a path, or in a function whose name has the
/// pattern in it, as text or as an extended regular expression. Throws std::invalid_argument for a bad expression.
std::vector<bool> match_frames(const Places& places, const std::string& pattern);

/// The same, but if some function has just that name, only that one.
std::vector<bool> match_frames_closely(const Places& places, const std::string& pattern);

}  // namespace pausestack::report
