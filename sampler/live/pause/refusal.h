#pragma once

#include <sys/types.h>

#include <string>

#include "sampler/os/stat.h"

namespace pausestack::sampler {

/// What decides whether one process may read another.
struct AccessFacts {
  uid_t our_uid, their_uid;
  bool has_ptrace_capability;
  int yama_scope;  ///< 0 without Yama.
};

/// Whether it runs a 32-bit program, on a kind of processor where those cannot be read.
bool is_unreadable_32_bit(const Stat& stat);

/// Why access was refused, and what would allow it.
std::string explain_refusal(const AccessFacts& facts);
std::string explain_refusal(pid_t pid);

}  // namespace pausestack::sampler
