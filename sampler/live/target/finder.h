#pragma once

#include <sys/types.h>

#include <string>

namespace pausestack::sampler {

/// The process that a pid, a thread's id or a name means. Throws std::runtime_error, with the cause and the cure,
/// unless there is exactly one and it can be sampled.
pid_t find_target(const std::string& target);

bool is_any_process_named(const std::string& name);

}  // namespace pausestack::sampler
