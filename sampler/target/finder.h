#pragma once

#include <sys/types.h>

#include <string>

namespace pausestack::sampler {

/// The process that a pid, a thread's id or a name means. Throws std::runtime_error, with the cause and the cure,
/// unless there is exactly one and it can be sampled.
pid_t find_target(const std::string& target);

/// What decides whether one process may read another.
struct AccessFacts {
  pid_t pid;
  uid_t our_uid, their_uid;
  bool has_ptrace_capability;
  int yama_scope;  ///< 0 without Yama.
};

/// Why access was refused, and what would allow it.
std::string explain_refusal(const AccessFacts& facts);
std::string explain_refusal(pid_t pid);

}  // namespace pausestack::sampler
