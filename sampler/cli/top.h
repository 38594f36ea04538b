#pragma once

#include "sampler/cli/options.h"

namespace pausestack::cli {

/// Throws std::runtime_error unless stdin and stdout are a terminal.
void check_terminal_for_top();

/// Runs the session behind a live table until the user quits. `file` holds the recording in memory.
void run_top(sampler::Session& session, const sampler::RecordingFile& file, const Options& options, pid_t pid);

}  // namespace pausestack::cli
