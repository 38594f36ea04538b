#include "report/views/look.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace pausestack::report {

std::string Look::paint(std::string_view code, std::string_view text) const {
  return color && !text.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

void print_wrapped(std::ostream& out, const Look& look, std::string_view text, size_t indent) {
  for (size_t room = look.width; text.size() > room; room = look.width - indent) {
    size_t space = text.rfind(' ', room);
    if (space == std::string_view::npos || space < room / 2) space = text.find(' ', room);
    if (space == std::string_view::npos) break;
    print(out, "{}\n{:{}}", text.substr(0, space), "", indent);
    text.remove_prefix(space + 1);
  }
  out << text << '\n';
}

std::string percent_range(const Share& share) {
  constexpr double kNoise = 1e-7;
  return fmt::format("{:.0f}-{:.0f}%", std::floor(100 * share.low + kNoise), std::ceil(100 * share.high - kNoise));
}

}  // namespace pausestack::report
