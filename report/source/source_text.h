#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace pausestack::report {

/// On whose behalf a source file is read. Its path comes from a binary or a recording, and so is that user's word.
struct SourceAccess {
  uint32_t uid = 0, gid = 0;
  bool confined = false;  ///< The user lives in a container or chroot, and has no rights outside it.
};

struct SourceText {
  std::vector<std::string> lines;  ///< Without line ends, and cut to a length fit to show.
  int64_t modified = 0;

  /// Lines count from 1.
  [[nodiscard]] const std::string* line(uint32_t number) const {
    return number >= 1 && number <= lines.size() ? &lines[number - 1] : nullptr;
  }
};

/// Nothing unless the bytes are text.
std::optional<SourceText> split_source(const std::string& bytes, int64_t modified);

/// Reads the source file at a path, if that user could.
using SourceReader = std::function<std::optional<SourceText>(const std::string& path, const SourceAccess& access)>;

}  // namespace pausestack::report
