#pragma once

#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// What has to answer a page fault, or a call on a file, and who does that.
struct Service {
  std::string name;  ///< Empty if it is the kernel's own business.
  std::vector<pid_t> servers;
};

/// `channel` is the kernel function that the thread sleeps in. Before Linux 5.16 it is often unknown.
Service service_of_fault(HostView& host, const ProcessView& process, const Waiter& waiter, std::string_view channel);
/// `path` may be relative, and is empty for what is no file.
Service service_of_call(HostView& host, const Waiter& waiter, std::string_view channel, const std::string& path);

}  // namespace pausestack::sampler
