#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sampler/model/host_view.h"

namespace pausestack::sampler {

using Sockets = std::unordered_map<uint64_t, Socket>;

/// The sockets of /proc/PID/net/{tcp,udp}{,6} by inode. `protocol` is "tcp" or "udp".
Sockets parse_inet_sockets(std::string_view text, std::string_view protocol);

}  // namespace pausestack::sampler
