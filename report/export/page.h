#pragma once

#include <string_view>

namespace pausestack::report {

/// The files of page/ as two documents, which the build embeds. Their data goes in place of kPageDataMark.
extern const std::string_view kPage, kDiffPage;
inline constexpr std::string_view kPageDataMark = "{{data}}";

}  // namespace pausestack::report
