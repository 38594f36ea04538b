#pragma once

#include <array>
#include <string>

#include "unwind/base/bytes.h"

namespace pausestack::sampler {

/// "127.0.0.1:5432". `words` are in the network's byte order, and only the first counts unless it `is_v6`.
std::string endpoint_text(const std::array<uint32_t, 4>& words, bool is_v6, uint16_t port);

/// "/run/app.sock", or "@name" for an abstract address.
std::string unix_address_text(unwind::Bytes path);

}  // namespace pausestack::sampler
