#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sampler/model/host_view.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

using Sockets = std::unordered_map<uint64_t, Socket>;

/// The sockets of /proc/PID/net/{tcp,udp}{,6} by inode. `protocol` is "tcp" or "udp".
Sockets parse_inet_sockets(std::string_view text, std::string_view protocol);

/// Asks the kernel about the unix sockets in one process's network namespace. It never touches the sockets.
class UnixSockets {
 public:
  explicit UnixSockets(pid_t pid);
  [[nodiscard]] std::optional<Socket> find(uint64_t inode) const;

 private:
  FileDescriptor netlink_;
};

}  // namespace pausestack::sampler
