#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace pausestack::sampler {

/// /proc/TID/status.
struct Status {
  pid_t pid = 0;  ///< Of the thread's process.
  pid_t tracer = 0;
  uid_t uid = 0;  ///< Effective.
  gid_t gid = 0;
  pid_t inner_tid = 0;  ///< The id by which the thread knows itself, in its own pid namespace.
  pid_t inner_group = 0;
  bool has_inner_ids = false;
  bool has_call_filter = false;  ///< Of seccomp.
  uint64_t capabilities = 0;
  uint64_t voluntary_switches = 0, involuntary_switches = 0;
  uint64_t caught_signals = 0;       ///< Signal n is bit n - 1.
  uint64_t deliverable_signals = 0;  ///< Pending, and not blocked.
};

Status parse_status(std::string_view text);
std::optional<Status> read_status(pid_t tid);

}  // namespace pausestack::sampler
