#pragma once

#include "report/findings/finding.h"

namespace pausestack::report {

/// What to change about a wait that has that meaning.
Cure cure_of(Meaning meaning);

/// The same for a wait of threads, by all that is known of it.
Cure cure_of_wait(const Evidence& evidence, const WaitTotal& total);

/// The cgroup's limit that can explain a wait for a disk. Null if there is none.
const DiskLimit* disk_limit_on(const Evidence& evidence, const WaitTotal& total);

/// Whether those who could write to a pipe that a process waits on are neither its relatives nor part of its pipeline.
/// The child that it gave the pipe to has then ended, and has passed it on.
bool is_pipe_kept_by_orphan(const Evidence& evidence, const Stay& stay);

/// The frame of a script's finalizer or signal handler that a thread of the cycle is in. kNone if there is none.
Id reentering_frame(const Evidence& evidence, std::span<const Stay> cycle);

/// For a process whose threads or tasks wait for a pool: whether it has connections, and made no use of any.
bool has_only_unused_connections(const Evidence& evidence, Id process);

}  // namespace pausestack::report
