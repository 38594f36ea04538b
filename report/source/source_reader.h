#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace pausestack::report {

/// Pairs of a directory as the debug information names it and where it is here.
using SourceMap = std::vector<std::pair<std::string, std::string>>;

/// On whose behalf a source file is read. Its path comes from a binary or a recording, and so is that user's word.
struct SourceAccess {
  uint32_t uid = 0, gid = 0;
  bool confined = false;  ///< The user lives in a container or chroot, and has no rights outside it.
  int root = -1;          ///< The root directory there, while it is still to be had.
};

struct SourceText {
  std::vector<std::string> lines;  ///< Without line ends, and cut to a length fit to show.
  int64_t modified = 0;

  /// Lines count from 1.
  [[nodiscard]] const std::string* line(uint32_t number) const {
    return number >= 1 && number <= lines.size() ? &lines[number - 1] : nullptr;
  }
};

/// Nothing unless it is a regular text file of at most 16 MiB that the user of `access` could read.
std::optional<SourceText> read_source(const std::string& path, const SourceMap& map, const SourceAccess& access);

}  // namespace pausestack::report
