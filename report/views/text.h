#pragma once

#include <fmt/format.h>

#include <ostream>
#include <string>
#include <string_view>

#include "report/analysis/statistics.h"
#include "report/recording/recording.h"

namespace pausestack::report {

/// How text views look.
struct Look {
  size_t width = 100;
  bool color = false;
  bool all_frames = false;  ///< Unfold library frames, template arguments and recursion.

  [[nodiscard]] std::string strong(std::string_view text) const { return paint("1", text); }
  [[nodiscard]] std::string faint(std::string_view text) const { return paint("2", text); }
  [[nodiscard]] std::string alarm(std::string_view text) const { return paint("1;31", text); }
  [[nodiscard]] std::string paint(std::string_view code, std::string_view text) const;
};

template <typename... Args>
void print(std::ostream& out, fmt::format_string<Args...> format, Args&&... args) {
  out << fmt::format(format, std::forward<Args>(args)...);
}

/// Text from a target or a recording, safe to put on a terminal: controls, invisible characters and bytes that are
/// not UTF-8 become escapes. Every view passes such text through here.
std::string printable(std::string_view text);

/// At most `width` characters of printable text, ending in "..." if it was cut.
std::string clip(std::string_view text, size_t width);

/// Prints a sentence, breaking it at spaces and indenting the later lines.
void print_wrapped(std::ostream& out, const Look& look, std::string_view text, size_t indent);

/// "75%". Neither 0% nor 100% is shown for a share that is only near them.
std::string percent(double fraction);
/// "70-80%", rounded outwards.
std::string percent_range(const Share& share);
/// "3.0 s", "0.1 ms".
std::string duration_text(Duration duration);
/// "1 thread", "2 threads".
std::string count_of(size_t count, std::string_view noun);

}  // namespace pausestack::report
