#pragma once

#include <span>
#include <string>
#include <string_view>

namespace pausestack::cli {

/// The one of `names` that `word` is a slip of the fingers for. Empty if there is none.
std::string find_intended(std::string_view word, std::span<const std::string> names);

}  // namespace pausestack::cli
