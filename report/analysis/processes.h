#pragma once

#include <vector>

#include "report/analysis/profile.h"

namespace pausestack::report {

/// How long one program ran in one process.
struct ProcessTime {
  Id process;
  Duration wall;   ///< From its first pause to its last, and one mean gap.
  double running;  ///< The mean number of its threads that were running.
};

/// The processes that the filter takes in, the longest-lived first.
std::vector<ProcessTime> time_processes(const Profile& profile);

/// Whether some thread waits for a process that was not sampled.
bool waits_for_outsiders(const Profile& profile);

}  // namespace pausestack::report
