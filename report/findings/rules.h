#pragma once

#include "report/findings/evidence.h"
#include "report/findings/finding.h"

// Each rule adds what it finds. docs/findings.md gives their evidence and thresholds.
namespace pausestack::report {

/// Fewer threads than this, on average, explain nothing.
inline constexpr double kLeastThreads = 0.2;

// halt_rules.cpp
void find_crash(const Evidence& evidence, Findings& findings);
void find_deadlocked(const Evidence& evidence, Findings& findings);
void find_stopped(const Evidence& evidence, Findings& findings);

// hang_rules.cpp
void find_suspected_cycle(const Evidence& evidence, Findings& findings);
void find_fork_losses(const Evidence& evidence, Findings& findings);
void find_stuck_endings(const Evidence& evidence, Findings& findings);

// processor_rules.cpp
/// Whether enough ran for the rules about running time to apply.
bool is_working(const Evidence& evidence);
void find_throttling(const Evidence& evidence, Findings& findings);
void find_queueing(const Evidence& evidence, Findings& findings);
/// Page faults, other time in the kernel, or the hottest code.
void find_running_cost(const Evidence& evidence, Findings& findings);

// wait_rules.cpp
void find_waits(const Evidence& evidence, Findings& findings);

// peer_rules.cpp
void find_slow_peers(const Evidence& evidence, Findings& findings);

// sleep_rules.cpp
void find_sleeps(const Evidence& evidence, Findings& findings);

// shape_rules.cpp
void find_barrier(const Evidence& evidence, Findings& findings);
void find_build(const Evidence& evidence, Findings& findings);
void find_pipeline(const Evidence& evidence, Findings& findings);
void find_outliers(const Evidence& evidence, Findings& findings);

// stall_rules.cpp
void find_stalling(const Evidence& evidence, Findings& findings);

// task_rules.cpp
void find_task_pileups(const Evidence& evidence, Findings& findings);
/// For when no other rule has found a cause. Nothing without tasks of the program's own.
std::optional<Finding> explain_quiet_tasks(const Evidence& evidence);

// runtime_rules.cpp
void find_gil_contention(const Evidence& evidence, Findings& findings);
void find_garbage_collection(const Evidence& evidence, Findings& findings);

// idle_rules.cpp
void find_input(const Evidence& evidence, Findings& findings);
/// If a process ended during a dump and was never seen to run, the waits that were seen say nothing.
std::optional<Finding> explain_exit(const Evidence& evidence);
/// For when no other rule has found a cause: idle, or unknown.
Finding explain_quiet(const Evidence& evidence);

}  // namespace pausestack::report
