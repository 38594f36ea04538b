#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sampler/model/host_view.h"

namespace pausestack::sampler {

using Sockets = std::unordered_map<uint64_t, Socket>;

/// "127.0.0.1:5432". `words` are in the network's byte order, and only the first counts unless it `is_v6`.
std::string endpoint_text(const std::array<uint32_t, 4>& words, bool is_v6, uint16_t port);

/// The sockets of /proc/PID/net/{tcp,udp}{,6} by inode. `protocol` is "tcp" or "udp".
Sockets parse_inet_sockets(std::string_view text, std::string_view protocol);

}  // namespace pausestack::sampler
