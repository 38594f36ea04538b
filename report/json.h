#pragma once

// Private to report/, and costly to compile: include it only where JSON is written.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace pausestack::report {

using Json = nlohmann::ordered_json;

/// One line of ASCII. Bytes that are not UTF-8, as in a thread name that the kernel cut short, become U+FFFD.
inline std::string to_text(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

inline Json hex_or_null(std::optional<uint64_t> value) { return value ? Json(fmt::format("{:#x}", *value)) : Json(); }

}  // namespace pausestack::report
