#pragma once

#include <string_view>
#include <vector>

#include "report/analysis/call_tree.h"
#include "report/analysis/deadlocks.h"
#include "report/analysis/time_split.h"

namespace pausestack::report {

/// Threads that were running at nearly every pause, and always on the same few lines.
struct Spin {
  std::vector<Id> threads;
  Id anchor;                                 ///< The deepest frame of the user's that was on every sample.
  std::vector<std::pair<Id, double>> lines;  ///< The frames of the loop, with their shares.
  bool is_proven = false;  ///< Its samples repeat each other. Those of format version 1 cannot show that.
};

struct Verdict {
  enum class Kind { kNoSamples, kDeadlocked, kStuck, kSpinning, kWorking };

  Kind kind = Kind::kNoSamples;
  size_t threads = 0, moved = 0;
  // These are set only if it is stuck.
  bool may_be_idle = false;        ///< It waits only for what a server waits for between requests.
  size_t unexplained_waiters = 0;  ///< Threads that wait for ever for a lock whose holder is unknown.
  size_t semaphores = 0;           ///< Those that one process waits on for ever. They may be locks.
  std::vector<Deadlock> deadlocks;
  std::vector<Deadlock> suspected;  ///< Cycles that rest on an inferred holder, which is not the only possibility.
  std::vector<Spin> spins;
};

Verdict judge(const Profile& profile, const Usage& usage);

std::string_view name_of(Verdict::Kind kind);

}  // namespace pausestack::report
