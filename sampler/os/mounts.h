#pragma once

#include <string_view>
#include <vector>

#include "sampler/model/host_view.h"

namespace pausestack::sampler {

/// From the text of a mountinfo file.
std::vector<Mount> parse_mounts(std::string_view text);

}  // namespace pausestack::sampler
