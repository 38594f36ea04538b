#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pausestack::sampler {

inline constexpr uint64_t kSmallestPage = 4096;

/// One range of an address space. A source that knows no inodes numbers the files itself.
struct Mapping {
  uint64_t start = 0, end = 0, offset = 0;
  uint64_t device = 0, inode = 0;
  bool readable = false, writable = false, executable = false;
  std::string path;  ///< Without " (deleted)".

  bool operator==(const Mapping&) const = default;
  [[nodiscard]] bool is_same_file(const Mapping& other) const {
    return inode != 0 && inode == other.inode && device == other.device;
  }
};

/// The mapping that covers `address` or, failing that, the next above it. Null if there is none.
const Mapping* mapping_from(const std::vector<Mapping>& mappings, uint64_t address);

}  // namespace pausestack::sampler
