#pragma once

#include <optional>
#include <string_view>

#include "sampler/model/file_lock.h"

namespace pausestack::sampler {

/// A line of /proc/locks, or what follows "lock:" in fdinfo. Nothing for a lease.
std::optional<FileLock> parse_lock(std::string_view line);

}  // namespace pausestack::sampler
