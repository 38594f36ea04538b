#pragma once

#include "sampler/cli/options.h"

namespace pausestack::cli {

/// record, dump and top. Returns the exit status.
int run_live_command(const Options& options);

/// samples, report, annotate, diff and export.
void run_file_command(const Options& options);

/// The report as `options` ask for it, on stdout.
void show_report(const report::Profile& profile, const Options& options);

}  // namespace pausestack::cli
