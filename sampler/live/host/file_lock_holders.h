#pragma once

#include <string>
#include <vector>

#include "sampler/live/host/descriptor_index.h"
#include "sampler/os/locks.h"

namespace pausestack::sampler {

/// The processes whose locks are in the way of `wanted`, which is asked for through `waiter`, open on `link`.
std::vector<pid_t> find_lock_holders(const FileLock& wanted, const OpenFile& waiter, pid_t waiting_pid,
                                     const std::string& link, DescriptorIndex& index);

/// The process that has locked a file which another has open, in a way that may keep that one out.
std::optional<pid_t> find_foreign_lock(const OpenFile& own, const std::string& link, DescriptorIndex& index);

}  // namespace pausestack::sampler
