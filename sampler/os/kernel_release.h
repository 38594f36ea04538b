#pragma once

#include <string>
#include <string_view>

namespace pausestack::sampler {

/// As `uname -r` gives it.
const std::string& kernel_release();

/// Whether a stat file's flag for io_uring's workers means that on this release. Before Linux 5.10 it marked a thread
/// that was running a virtual processor. The workers are threads of the process from 5.12, and from 5.10.162.
bool marks_io_workers(std::string_view release);

/// How many quick replies put a TCP socket in ping-pong mode on that release. Linux 5.1 raised it from one to three,
/// and 6.0 took that back.
unsigned replies_for_ping_pong(std::string_view release);

/// Whether a kernel of that release may freeze when a clock event turns itself off after a sample. It then cancels the
/// event's timer from within the timer's own handler. Distributions do not show in the release whether they have the
/// fix.
bool may_freeze_on_sample(std::string_view release);

}  // namespace pausestack::sampler
