#pragma once

#include <ostream>
#include <string_view>

namespace pausestack::report {

/// Writes `bytes` as one gzip member. Throws std::runtime_error if zlib cannot.
void write_gzip(std::ostream& out, std::string_view bytes);

}  // namespace pausestack::report
