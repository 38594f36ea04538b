#pragma once

#include <sys/types.h>

#include <string>

namespace pausestack::sampler {

/// What decides whether one process may read another.
struct AccessFacts {
  uid_t our_uid, their_uid;
  bool has_ptrace_capability;
  int yama_scope;  ///< 0 without Yama.
};

/// Why access was refused, and what would allow it.
std::string explain_refusal(const AccessFacts& facts);
std::string explain_refusal(pid_t pid);

}  // namespace pausestack::sampler
