#pragma once

#include <string_view>

#include "sampler/model/mapping.h"

namespace pausestack::sampler {

/// /proc/PID/maps in address order, and without the overlaps that a change during the read can leave.
std::vector<Mapping> parse_maps(std::string_view text);

}  // namespace pausestack::sampler
