#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <iostream>
#include <random>

#include "sampler/cli/commands.h"
#include "sampler/cli/terminal.h"
#include "sampler/cli/top.h"
#include "sampler/live/target/finder.h"
#include "sampler/os/cgroups.h"
#include "sampler/os/memory_limit.h"
#include "sampler/resolve/futex_layouts.h"

namespace pausestack::cli {
namespace {

using namespace std::chrono_literals;

// The copies are shared between the pause that is being taken and those that wait to be walked. The rest of the budget,
// if there is one, is for debug information.
void share_out_memory(const Options& options, sampler::SessionOptions& session) {
  constexpr uint64_t kUsual = 256 << 20;
  const std::optional<uint64_t> limit = sampler::own_memory_limit();
  std::optional<uint64_t> budget = options.max_memory;
  if (!budget && limit) budget = *limit / 2;
  uint64_t copies = budget ? std::min(kUsual, *budget / 4) : kUsual;
  if (options.max_memory) copies = *options.max_memory / 2;
  session.live.capture.bytes_per_pause = copies / 2;
  session.queue_bytes = copies / 2;
  if (budget) session.recorder.debug_bytes = static_cast<int64_t>(*budget - copies);
  // Each arena takes 64 MiB of address space, whatever it holds.
  if (limit && *limit < 8 * kUsual) mallopt(M_ARENA_MAX, 2);
}

sampler::TargetSpec target_of(const Options& options, const sampler::Launch* launch) {
  if (launch != nullptr) return {launch->pid(), options.children.value_or(true), true, launch->helper()};
  const sampler::Targets found = sampler::find_targets(options.targets, options.all_matches);
  return {.pid = found.pids.front(),
          .with_children = options.children.value_or(found.is_tree),
          .others = {found.pids.begin() + 1, found.pids.end()}};
}

// Throttling comes and goes with the cgroup's period, so a dump that is to see it has to last a few.
sampler::Duration dump_interval(pid_t pid) {
  sampler::Duration interval = 2ms;
  for (const sampler::CpuLimit& limit : sampler::read_cpu_limits(pid)) {
    if (sampler::read_throttled_time(limit) > 0ns) interval = std::max(interval, limit.period / 3);
  }
  return interval;
}

sampler::SessionOptions session_options(const Options& options, const sampler::Launch* launch) {
  sampler::SessionOptions session = options.session;
  session.live.target = target_of(options, launch);
  share_out_memory(options, session);
  sampler::Plan& plan = session.live.plan;
  plan.seed = options.seed ? *options.seed : std::random_device()();
  session.keeps_pauses = options.command != Command::kRecord;
  if (options.print) session.print = stdout_look(options.all_frames);
  if (options.command == Command::kDump) {
    // The first pause is the dump. The others tell a deadlock from contention, and spinning from work.
    plan.is_dump = true;
    session.recorder.is_in_a_hurry = true;
    plan.interval = dump_interval(session.live.target.pid);
    plan.pauses = 10;
    plan.duration = 10s;
  } else if (options.command == Command::kRecord && launch == nullptr && !plan.pauses && !plan.duration) {
    plan.duration = 3s;
  }
  return session;
}

void sample(sampler::Session& session, const Options& options, const sampler::SessionOptions& settings,
            const std::optional<std::string>& path) {
  if (options.command == Command::kTop) return run_top(session, options.filter, path);
  ProgressLine progress(session.source(), settings.live.plan);
  sampler::SessionView silence;
  // A launched command has the terminal to itself.
  const bool shows_progress =
      options.command == Command::kRecord && !options.print && !settings.live.target.is_launched;
  session.run(shows_progress ? progress : silence);
}

int show_result(sampler::Session& session, const Options& options, const sampler::RecordingFile& file) {
  int status = 0;
  if (options.command == Command::kDump && session.recording().pauses().empty()) {
    tell("the target ended before it could be paused");
    return options.launch.empty() ? 1 : 0;
  }
  if (options.command == Command::kDump) {
    status = show_dump(session.recording(), options);
    if (options.output) tell_of_saving(file);
  } else if (options.command == Command::kRecord) {
    if (options.print) std::cout << session.take_unprinted() << '\n';
    report::Recording recording;
    file.read_back(recording);
    status = show_report(report::Profile(recording), saved_name(file), options);
    std::cout.flush();
    if (recording.pauses().empty())
      tell("no pause was taken. For a short run, shorten the gap with -i, such as -i 200us");
    tell_of_saving(file);
  }
  std::cout.flush();
  return (file.problem() && !file.is_default()) || session.is_wedged() ? 1 : status;
}

}  // namespace

int run_live_command(const Options& options) {
  if (options.executable || options.sysroot)
    throw std::invalid_argument("--exe and --sysroot are for a core file. Name one with --core FILE");
  if (options.command == Command::kTop) check_terminal_for_top();
  sampler::check_proc();
  std::optional<sampler::Launch> launch;
  if (!options.launch.empty()) launch.emplace(options.launch);
  sampler::Launch* const launched = launch ? &*launch : nullptr;
  sampler::raise_file_limit();
  const sampler::SessionOptions settings = session_options(options, launched);

  const sampler::FutexLayouts layouts;
  sampler::LiveSource source(settings.live, layouts);

  std::optional<std::string> path;
  if (options.output)
    path = sampler::expand_output_name(*options.output, sampler::host_name(), settings.live.target.pid);
  const bool saves = options.command == Command::kRecord || (options.command == Command::kDump && path);
  sampler::RecordingFile file = saves ? sampler::RecordingFile(path) : sampler::RecordingFile();
  std::optional<sampler::Signals> signals(std::in_place);
  if (launch) launch->start();
  file.begin();

  sampler::Session session(settings, source, file, launched, *signals);
  sample(session, options, settings, path);
  // From here on a signal may simply end us, unless there is a command to pass it on to.
  if (!launch) signals.reset();
  const int status = show_result(session, options, file);
  // Taking a session apart piece by piece is slow for many threads, and for a wedged one would never end.
  if (session.is_wedged() || (!launch && std::cout)) _exit(status);
  if (!launch) return status;

  launch->poll();
  if (!launch->exit_status() && sampler::read_stat(launch->pid()).value_or(sampler::Stat()).has_program()) {
    tell(fmt::format("sampling is over; waiting for {} to end", options.launch.front()));
  }
  const int command_status = launch->wait(*signals);
  return command_status != 0 ? command_status : status;
}

}  // namespace pausestack::cli
