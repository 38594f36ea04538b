#pragma once

#include "sampler/cli/options.h"

namespace pausestack::cli {

/// record, dump and top. Returns the exit status.
int run_live_command(const Options& options);

/// The core file that a dump is to read, if it is to read one. A target is taken for a file only if no process has its
/// name.
std::optional<std::string> core_file_of(const Options& options);
/// dump, of a core file. Returns the exit status.
int run_core_dump(const std::string& path, const Options& options);

/// samples, report, annotate, diff and export.
void run_file_command(const Options& options);

/// The dump as `options` ask for it, on stdout.
void show_dump(const report::Recording& recording, const Options& options);
/// Says on stderr where the recording is, or why it is not.
void tell_of_saving(const sampler::RecordingFile& file);

/// The report as `options` ask for it, on stdout.
void show_report(const report::Profile& profile, const Options& options);

}  // namespace pausestack::cli
