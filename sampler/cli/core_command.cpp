#include <fmt/format.h>

#include <csignal>
#include <filesystem>

#include "report/text.h"
#include "sampler/cli/commands.h"
#include "sampler/core/core_source.h"
#include "sampler/live/target/finder.h"
#include "sampler/os/truncated_files.h"
#include "sampler/record/record_at_once.h"
#include "sampler/resolve/futex_layouts.h"

namespace pausestack::cli {
namespace {

namespace fs = std::filesystem;

void check_core_options(const std::string& path, const Options& options) {
  const sampler::LiveOptions& live = options.session.live;
  if (live.plan.follows || options.children == true)
    throw std::invalid_argument("a core file holds one process, so it cannot go with --follow or --children");
  if (live.capture.use_libunwind)
    throw std::invalid_argument("--unwinder libunwind walks live threads, so it cannot go with a core file");
  for (const std::string& input : {path, options.executable.value_or("")}) {
    if (std::error_code error; options.output && fs::equivalent(input, *options.output, error))
      throw std::invalid_argument(fmt::format("-o {} would overwrite {}. Name another file", *options.output, input));
  }
}

sampler::Recorded record_core(const std::string& path, const Options& options) {
  sampler::RecorderOptions recorder = options.session.recorder;
  recorder.is_in_a_hurry = true;
  // The program's debug file is likely to have come with it.
  if (options.executable) recorder.debug.directories.push_back(fs::absolute(*options.executable).parent_path());
  const sampler::FutexLayouts layouts;
  try {
    sampler::CoreSource source(
        path, {options.executable, options.sysroot, recorder.debug}, layouts,
        {recorder.native_only, recorder.with_arguments, options.session.live.capture.with_locals});
    report::Run run = source.describe_run();
    run.keeps_secrets = recorder.keeps_secrets;
    return record_at_once(source, run, recorder);
  } catch (const sampler::NotACoreFile& error) {
    if (options.core) throw;
    throw std::runtime_error(
        fmt::format("no process is named '{0}'; `pgrep -af {0}` finds one that runs it. And {1}", path, error.what()));
  }
}

}  // namespace

std::optional<std::string> core_file_of(const Options& options) {
  if (options.core) return options.core;
  const std::string target = options.targets.size() == 1 ? report::trimmed(options.targets.front()) : "";
  const bool is_pid = target.find_first_not_of("0123456789") == std::string::npos;
  if (options.command != Command::kDump || is_pid) return std::nullopt;
  std::error_code error;
  const bool is_file = fs::is_regular_file(target, error) || fs::is_fifo(target, error);
  return target == "-" || (is_file && !sampler::is_any_process_named(target)) ? std::optional(target) : std::nullopt;
}

int run_core_dump(const std::string& path, const Options& options) {
  check_core_options(path, options);
  sampler::raise_file_limit();
  sampler::survive_truncated_files();
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const sampler::Recorded core = record_core(path, options);
  if (!options.output) {
    return show_dump(core.recording, options);
  }
  sampler::RecordingFile file(
      sampler::expand_output_name(*options.output, sampler::host_name(), core.recording.processes.front().pid));
  file.begin();
  file.write(core.text);
  file.keep();
  const int status = show_dump(core.recording, options);
  tell_of_saving(file);
  return file.problem() ? 1 : status;
}

}  // namespace pausestack::cli
