#include <fmt/format.h>
#include <unistd.h>

#include <iostream>
#include <random>

#include "report/views/dump_view.h"
#include "report/views/json_view.h"
#include "sampler/cli/commands.h"
#include "sampler/cli/terminal.h"
#include "sampler/cli/top.h"
#include "sampler/target/finder.h"

namespace pausestack::cli {
namespace {

using namespace std::chrono_literals;

sampler::SessionOptions session_options(const Options& options, const sampler::Launch* launch) {
  sampler::SessionOptions session = options.session;
  session.target = {launch != nullptr ? launch->pid() : sampler::find_target(options.target),
                    options.children.value_or(launch != nullptr), launch != nullptr,
                    launch != nullptr ? launch->witness() : 0};
  sampler::Plan& plan = session.plan;
  plan.seed = options.seed ? *options.seed : std::random_device()();
  session.keeps_pauses = options.command != Command::kRecord;
  if (options.print) session.print = stdout_look(options.all_frames);
  if (options.command == Command::kDump) {
    // The first pause is the dump. The others tell a deadlock from contention, and spinning from work.
    plan.is_dump = true;
    plan.interval = 2ms;
    plan.pauses = 10;
    plan.duration = 10s;
  } else if (options.command == Command::kRecord && launch == nullptr && !plan.pauses && !plan.duration) {
    plan.duration = 3s;
  }
  if (session.capture.stop == sampler::StopMode::kNone && !sampler::PerfProbe::open(gettid())) {
    throw std::runtime_error(sampler::explain_perf_refusal(errno));
  }
  return session;
}

void sample(sampler::Session& session, const Options& options, const sampler::SessionOptions& settings,
            const std::optional<std::string>& path) {
  if (options.command == Command::kTop) return run_top(session, options.filter, path);
  ProgressLine progress(session.loop(), settings.plan);
  sampler::SessionView silence;
  // A launched command has the terminal to itself.
  const bool shows_progress = options.command == Command::kRecord && !options.print && !settings.target.is_launched;
  session.run(shows_progress ? progress : silence);
}

int show_result(sampler::Session& session, const Options& options, const sampler::RecordingFile& file) {
  if (options.command == Command::kDump) {
    if (session.recording().pauses().empty()) throw std::runtime_error("the target ended before it could be paused");
    const report::Profile profile(session.recording());
    options.json ? report::print_dump_json(std::cout, profile)
                 : report::print_dump(std::cout, profile, stdout_look(options.all_frames));
  } else if (options.command == Command::kRecord) {
    if (options.print) std::cout << session.take_unprinted() << '\n';
    report::Recording recording;
    file.read_back(recording);
    show_report(report::Profile(recording), options);
    std::cout.flush();
    if (recording.pauses().empty())
      tell("no pause was taken. For a short run, shorten the gap with -i, such as -i 200us");
    tell(file.problem().value_or(fmt::format("saved {0}; `pausestack report{1}` and `pausestack samples{1}` show more",
                                             file.path(), file.is_default() ? "" : " " + file.path())));
  }
  std::cout.flush();
  return (file.problem() && !file.is_default()) || session.is_wedged() ? 1 : 0;
}

}  // namespace

int run_live_command(const Options& options) {
  if (options.command == Command::kTop) check_terminal_for_top();
  std::optional<sampler::Launch> launch;
  if (!options.launch.empty()) launch.emplace(options.launch);
  sampler::Launch* const launched = launch ? &*launch : nullptr;
  const sampler::SessionOptions settings = session_options(options, launched);

  std::optional<std::string> path;
  if (options.output) path = sampler::expand_output_name(*options.output, sampler::host_name(), settings.target.pid);
  sampler::RecordingFile file =
      options.command == Command::kRecord ? sampler::RecordingFile(path) : sampler::RecordingFile();
  std::optional<sampler::Signals> signals(std::in_place);
  if (launch) launch->start();
  file.begin();

  sampler::Session session(settings, file, launched, *signals);
  sample(session, options, settings, path);
  // From here on a signal may simply end us, unless there is a command to pass it on to.
  if (!launch) signals.reset();
  const int status = show_result(session, options, file);
  // Taking a session apart piece by piece is slow for many threads, and for a wedged one would never end.
  if (session.is_wedged() || (!launch && std::cout)) _exit(status);
  if (!launch) return status;

  launch->poll();
  if (!launch->exit_status() && sampler::read_stat(launch->pid()).value_or(sampler::Stat()).image[0] != 0) {
    tell(fmt::format("sampling is over; waiting for {} to end", options.launch.front()));
  }
  const int command_status = launch->wait(*signals);
  return command_status != 0 ? command_status : status;
}

}  // namespace pausestack::cli
