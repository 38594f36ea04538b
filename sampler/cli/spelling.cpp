#include "sampler/cli/spelling.h"

#include <algorithm>

namespace pausestack::cli {
namespace {

// One letter too many, too few or wrong, or two swapped.
bool is_one_slip(std::string_view typed, std::string_view meant) {
  const size_t same = std::ranges::mismatch(typed, meant).in1 - typed.begin();
  typed.remove_prefix(same);
  meant.remove_prefix(same);
  if (typed.empty() || meant.empty()) return typed.size() + meant.size() == 1;
  const bool is_swap = typed.size() > 1 && meant.size() > 1 && typed[0] == meant[1] && typed[1] == meant[0] &&
                       typed.substr(2) == meant.substr(2);
  return is_swap || typed.substr(1) == meant || typed == meant.substr(1) || typed.substr(1) == meant.substr(1);
}

}  // namespace

std::string find_intended(std::string_view word, std::span<const std::string> names) {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) { return is_one_slip(word, name); });
  return found != names.end() ? *found : "";
}

}  // namespace pausestack::cli
