#pragma once

#include <cstdint>
#include <optional>

namespace pausestack::sampler {

/// The least of this process's limits on memory: `ulimit -v`, `ulimit -d`, and those of its cgroup and the ones above.
std::optional<uint64_t> own_memory_limit();

/// What the machine could give to a program now. Nothing if unknown.
std::optional<uint64_t> available_memory();

}  // namespace pausestack::sampler
