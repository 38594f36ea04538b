#pragma once

#include "sampler/cli/options.h"
#include "sampler/cli/session.h"

namespace pausestack::cli {

/// As timeout(1) has it.
inline constexpr int kTimedOut = 124;

/// Dumps the tree of a command that has run out of time to stderr, and then ends it. The dump goes to `file` too,
/// unless that is null.
void explain_and_end(sampler::Launch& launch, const Options& options, sampler::RecordingFile* file,
                     sampler::Signals& signals);

/// `dump --timeout`, which samples nothing until then. Returns the exit status.
int run_dump_at_timeout(sampler::Launch& launch, const Options& options);

}  // namespace pausestack::cli
