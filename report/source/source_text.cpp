#include "report/source/source_text.h"

#include <sstream>

namespace pausestack::report {

std::optional<SourceText> split_source(const std::string& bytes, int64_t modified) {
  constexpr size_t kMaxSourceLineSize = 400;
  if (bytes.find('\0') != std::string::npos) return std::nullopt;
  SourceText text{.modified = modified};
  std::istringstream lines(bytes.starts_with("\xef\xbb\xbf") ? bytes.substr(3) : bytes);
  for (std::string line; std::getline(lines, line);) {
    text.lines.push_back(line.substr(0, std::min(line.find_last_not_of(" \t\r") + 1, kMaxSourceLineSize)));
  }
  return text;
}

}  // namespace pausestack::report
