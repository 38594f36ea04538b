#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

namespace pausestack::sampler {

/// A lock on a file, held or wanted.
struct FileLock {
  enum class Family { kFlock, kPosix, kOpenFile };

  Family family = Family::kFlock;
  bool exclusive = true;
  uint64_t first = 0, last = UINT64_MAX;  ///< Bytes.
  pid_t pid = 0;                          ///< Who took it. Negative for kOpenFile.
  std::string_view file;                  ///< "MAJOR:MINOR:INODE".
  bool is_held = true;

  [[nodiscard]] bool conflicts_with(const FileLock& other) const {
    return (family == Family::kFlock) == (other.family == Family::kFlock) && (exclusive || other.exclusive) &&
           first <= other.last && other.first <= last;
  }
};

}  // namespace pausestack::sampler
