#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace pausestack::cli {

/// The folder that `watch` saves in.
class CaptureFolder {
 public:
  /// Makes it if need be. Throws std::runtime_error if it cannot be written.
  CaptureFolder(std::filesystem::path path, uint64_t most_bytes);

  /// Saves a recording and its report, then removes the oldest captures that are over the limit. Returns the
  /// recording's path. Throws std::runtime_error if it cannot, and then has removed nothing.
  std::string save(const std::string& kind, pid_t pid, std::string_view recording, std::string_view report);

  [[nodiscard]] uint64_t most_bytes() const { return most_bytes_; }

 private:
  void prune(const std::string& newest) const;

  std::filesystem::path path_;
  uint64_t most_bytes_;
};

}  // namespace pausestack::cli
