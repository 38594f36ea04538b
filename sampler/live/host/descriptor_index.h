#pragma once

#include <sys/types.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "sampler/model/clock.h"

namespace pausestack::sampler {

struct OpenFile {
  pid_t pid;
  int fd;

  [[nodiscard]] std::string path(std::string_view directory) const;
  [[nodiscard]] bool is_open_for(bool writing) const;
};

/// Which processes have a pipe, socket or file open, among those that we may look at.
class DescriptorIndex {
 public:
  /// `link` is what /proc/PID/fd shows. Each result is true now; one opened a moment ago may be missing.
  std::vector<OpenFile> find(const std::string& link);

 private:
  void scan();

  std::unordered_multimap<std::string, OpenFile> files_;
  RateLimit rate_limit_{std::chrono::milliseconds(100)};
};

}  // namespace pausestack::sampler
