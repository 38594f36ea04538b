#include "report/views/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace pausestack::report {

std::string Look::paint(std::string_view code, std::string_view text) const {
  return color && !text.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return std::string(text);
  // fmt escapes what must be, and also quotes and backslashes, which may stay as they were.
  const std::string quoted = fmt::format("{:?}", text);
  std::string result;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '\\' || quoted[i + 1] == '"')) ++i;
    result += quoted[i];
  }
  return result;
}

std::string clip(std::string_view text, size_t width) {
  constexpr size_t kDots = 3;
  width = std::max(width, kDots + 1);
  if (fmt::format("{:.{}}", text, width).size() == text.size()) return std::string(text);
  return fmt::format("{:.{}}...", text, width - kDots);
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

std::string percent(double fraction) {
  constexpr double kNoise = 1e-9;
  if (fraction > kNoise && fraction < 0.005) return "<1%";
  if (fraction >= 0.995 && fraction < 1 - kNoise) return ">99%";
  return fmt::format("{:.0f}%", 100 * fraction);
}

std::string percent_range(const Share& share) {
  constexpr double kNoise = 1e-7;
  return fmt::format("{:.0f}-{:.0f}%", std::floor(100 * share.low + kNoise), std::ceil(100 * share.high - kNoise));
}

std::string duration_text(Duration duration) {
  const double ms = std::chrono::duration<double, std::milli>(duration).count();
  if (ms >= 120'000) return fmt::format("{:.1f} min", ms / 60'000);
  if (ms >= 1000) return fmt::format("{:.1f} s", ms / 1000);
  return fmt::format("{:.{}f} ms", ms, ms >= 10 || ms == std::floor(ms) ? 0 : ms >= 0.1 ? 1 : ms >= 0.01 ? 2 : 3);
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

}  // namespace pausestack::report
