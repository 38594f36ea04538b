#pragma once

#include <string_view>
#include <vector>

#include "sampler/model/host_view.h"

namespace pausestack::sampler {

/// The FUSE and network file systems in the text of a mountinfo file.
std::vector<ServedMount> parse_served_mounts(std::string_view text);

}  // namespace pausestack::sampler
