#pragma once

#include "sampler/cli/options.h"

namespace pausestack::cli {

/// Throws std::runtime_error unless stdin and stdout are a terminal that can show the table.
void check_terminal_for_top();

/// Runs the session behind a live table until the user quits. `path` is where the table's save key writes.
void run_top(sampler::Session& session, const report::Filter& filter, const std::optional<std::string>& path);

}  // namespace pausestack::cli
