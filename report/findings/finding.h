#pragma once

#include <array>
#include <string>
#include <vector>

#include "report/analysis/profile.h"

namespace pausestack::report {

enum class FindingKind {
  kCrash,
  kDeadlock,
  kBlocked,
  kThrottled,
  kQueued,
  kPageFaults,
  kKernel,
  kWaiting,
  kHot,
  kOutlier,
  kStopped,
  kPolling,
  kInput,
  kIdle,
  kUnknown,
  kStall,
};
inline constexpr std::array<std::string_view, 16> kFindingNames = {
    "crash", "deadlock", "blocked", "throttled", "queued", "page_faults", "kernel",  "waiting",
    "hot",   "outlier",  "stopped", "polling",   "input",  "idle",        "unknown", "stall"};
inline std::string_view name_of(FindingKind kind) { return kFindingNames.at(static_cast<size_t>(kind)); }

/// How directly a finding names a cause, the most direct first.
enum class Rank {
  kHalted,    ///< Nothing will go on.
  kLimited,   ///< By a setting.
  kObstacle,  ///< Something that can be named is in the way.
  kCrowded,
  kShape,  ///< How the work is spread.
  kCost,
  kAside,  ///< True, but another finding may be its cause.
};

/// One reading of the evidence. Its text is printable.
struct Finding {
  FindingKind kind;
  Rank rank;
  double size;  ///< Orders the findings of one rank. It is the mean number of threads, less where that would mislead.
  std::string text;
  std::vector<Id> threads;
  std::vector<int> other_pids;     ///< Of processes that it names beside those of `threads`.
  std::string report_flags;        ///< With which `pausestack report` shows more.
  std::string next;                ///< The command to try next. Empty if there is none.
  std::vector<Id> peers;           ///< The threads that `threads` are compared with, or that a halt holds up.
  std::vector<const Task*> tasks;  ///< One of each group of tasks that it is about. It may then have no threads.
};

using Findings = std::vector<Finding>;

}  // namespace pausestack::report
