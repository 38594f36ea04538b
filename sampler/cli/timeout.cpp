#include "sampler/cli/timeout.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <iostream>
#include <sstream>

#include "report/text.h"
#include "report/views/dump_view.h"
#include "report/views/json_view.h"
#include "sampler/cli/commands.h"
#include "sampler/cli/session_setup.h"
#include "sampler/cli/terminal.h"
#include "sampler/resolve/futex_layouts.h"

namespace pausestack::cli {
namespace {

// The command's own threads may leave us a hundredth of a core. It is about to be ended, so it need not be spared.
const report::Recording& sample_tree(sampler::Launch& launch, const Options& given, sampler::RecordingFile& file,
                                     sampler::Signals& signals) {
  setpriority(PRIO_PROCESS, 0, PRIO_MIN);
  Options options = given;
  options.command = Command::kDump;
  options.children = true;
  options.print = false;
  options.session.live.plan.delay = {};
  const sampler::SessionOptions settings = session_options(options, &launch);
  // If a read of the target never returns, they cannot be taken apart.
  static const sampler::FutexLayouts kLayouts;
  static auto* const source = new sampler::LiveSource(settings.live, kLayouts);
  static auto* const session = new sampler::Session(settings, *source, file, &launch, signals);
  file.begin();
  sampler::SessionView silence;
  session->run(silence);
  return session->recording();
}

std::string dump_text(const report::Recording& recording, const Options& options) {
  const report::Profile profile(recording);
  const report::Diagnosis diagnosis(profile);
  std::ostringstream text;
  options.json
      ? report::print_dump_json(text, diagnosis)
      : report::print_dump(text, diagnosis, {.cuts = isatty(STDERR_FILENO) != 0, .all_frames = options.all_frames});
  return text.str();
}

}  // namespace

void explain_and_end(sampler::Launch& launch, const Options& options, sampler::RecordingFile* file,
                     sampler::Signals& signals) {
  sampler::RecordingFile in_memory;
  std::string dump;
  std::optional<size_t> survivors;
  // The command ends before its dump is printed, so that their lines do not mix, and a full pipe cannot keep it alive.
  try {
    const report::Recording& recording = sample_tree(launch, options, file != nullptr ? *file : in_memory, signals);
    survivors = launch.end_tree();
    dump = dump_text(recording, options);
  } catch (const std::exception& error) {
    dump = fmt::format("It could not be dumped: {}\n", report::printable(error.what()));
  }
  if (!survivors) survivors = launch.end_tree();
  tell(fmt::format("{} was still running after {}, and has been ended.", options.launch.front(),
                   report::duration_text(options.timeout.value_or(sampler::Duration()))));
  std::cerr << dump;
  if (survivors > 0)
    tell(fmt::format("{} would not die: each is stuck in the kernel, or is another user's.",
                     report::count_of(*survivors, "process")));
}

int run_dump_at_timeout(sampler::Launch& launch, const Options& options) {
  std::optional<sampler::RecordingFile> file;
  if (options.output) file.emplace(sampler::expand_output_name(*options.output, sampler::host_name(), launch.pid()));
  sampler::Signals signals;
  launch.start();
  if (const std::optional<int> status =
          launch.wait(signals, sampler::Clock::now() + options.timeout.value_or(sampler::Duration())))
    return *status;
  explain_and_end(launch, options, file ? &*file : nullptr, signals);
  if (file) tell_of_saving(*file);
  _exit(kTimedOut);
}

}  // namespace pausestack::cli
