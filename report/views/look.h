#pragma once

#include <fmt/format.h>

#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "report/profile/statistics.h"
#include "report/recording/recording.h"
#include "report/text.h"

namespace pausestack::report {

/// How text views look.
struct Look {
  size_t width = 100;
  bool cuts = true;  ///< Whether names and source are cut to the width. Sentences are wrapped either way.
  bool color = false;
  bool all_frames = false;  ///< Unfold library frames, template arguments and recursion.
  /// For the commands that findings suggest: empty for the default file, and nothing if there is none,
  /// or if its few pauses are no basis for a report, as with a dump.
  std::optional<std::string> saved_as;
  bool needs_sudo = false;  ///< We were started by it, so what we save and may attach to is root's.

  /// For text in a line of which so much is taken.
  [[nodiscard]] size_t room(size_t taken = 0) const {
    constexpr size_t kAnyLength = 1U << 16U;
    return cuts ? width - std::min(width, taken) : kAnyLength;
  }
  [[nodiscard]] std::string strong(std::string_view text) const { return paint("1", text); }
  [[nodiscard]] std::string faint(std::string_view text) const { return paint("2", text); }
  [[nodiscard]] std::string alarm(std::string_view text) const { return paint("1;31", text); }
  [[nodiscard]] std::string paint(std::string_view code, std::string_view text) const;
};

template <typename... Args>
void print(std::ostream& out, fmt::format_string<Args...> format, Args&&... args) {
  out << fmt::format(format, std::forward<Args>(args)...);
}

/// Prints a sentence, breaking it at spaces and indenting the later lines.
void print_wrapped(std::ostream& out, const Look& look, std::string_view text, size_t indent);

/// "70-80%", rounded outwards.
std::string percent_range(const Share& share);
}  // namespace pausestack::report
