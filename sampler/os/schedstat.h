#pragma once

#include "sampler/model/clock.h"
#include "sampler/os/fields.h"

namespace pausestack::sampler {

/// /proc/PID/task/TID/schedstat. It is all zero on a kernel that keeps no such account.
struct Schedstat {
  Duration run{};
  Duration queued{};  ///< Ready to run, throttled or not. A wait is added when it ends.
  uint64_t runs = 0;
};

inline Schedstat parse_schedstat(std::string_view text) {
  Fields fields(text);
  return {Duration(fields.number<int64_t>()), Duration(fields.number<int64_t>()), fields.number()};
}

}  // namespace pausestack::sampler
