#pragma once

#include <optional>
#include <string_view>

#include "sampler/model/system_call.h"

namespace pausestack::sampler {

/// /proc/PID/task/TID/syscall. Nothing if the thread is running.
std::optional<WaitPoint> parse_syscall_file(std::string_view text, const unwind::Architecture& architecture);

}  // namespace pausestack::sampler
