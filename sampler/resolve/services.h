#pragma once

#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// What has to answer a page fault, or a call on a file, and who does that.
struct Service {
  std::string name;  ///< Empty if it is the kernel's own business.
  std::vector<pid_t> servers;
};

/// `channel` is the kernel function that the thread sleeps in, and `path` the file of its call: nothing for a fault.
Service find_service(HostView& host, const ProcessView& process, const Waiter& waiter, std::string_view channel,
                     const std::optional<std::string>& path);

}  // namespace pausestack::sampler
