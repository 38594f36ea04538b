#pragma once

#include <string_view>

namespace pausestack::report {

/// The files of page/ as one document, which the build embeds. Its data goes in place of kPageDataMark.
extern const std::string_view kPage;
inline constexpr std::string_view kPageDataMark = "{{data}}";

}  // namespace pausestack::report
