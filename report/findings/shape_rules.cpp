// How the work is spread: over a team of threads, the steps of a build, the stages of a pipeline, or like workers.
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "report/analysis/hot_place.h"
#include "report/findings/phrases.h"
#include "report/findings/rules.h"

namespace pausestack::report {
namespace {

// Of the findings about shape, the more particular comes first.
constexpr double kBarrierSize = 4;
constexpr double kBuildSize = 3;
constexpr double kPipelineSize = 2;
constexpr double kOutlierSize = 1;

template <typename Key>
Key key_of_most(const std::map<Key, double>& weights) {
  return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
}

// The word of a compiler's command that names a file with an extension, and is no flag's value.
std::string input_of(const Evidence& evidence, Id process) {
  constexpr std::array<std::string_view, 12> kFlagsWithFiles = {"-o",        "-MF",           "-MT",      "-MQ",
                                                                "-MD",       "-MMD",          "-include", "-plugin",
                                                                "-dumpbase", "-dumpbase-ext", "-dumpdir", "-isystem"};
  std::istringstream words(evidence.recording.processes[process].command);
  std::string before;
  words >> before;
  for (std::string word; words >> word; before = word) {
    const std::string_view name = base_name(word);
    const size_t dot = name.rfind('.');
    const bool has_extension = dot != std::string_view::npos && dot > 0 && dot + 1 < name.size() &&
                               std::isalpha(static_cast<unsigned char>(name[dot + 1])) != 0;
    if (has_extension && !word.starts_with('-') && word.find('=') == std::string::npos &&
        std::ranges::count(kFlagsWithFiles, before) == 0)
      return fmt::format("{} {}", clip(printable(evidence.recording.processes[process].name), 16),
                         clip(printable(name), 32));
  }
  return clip(short_command(evidence, process), 32);
}

// By process: the weight of its waits on pipes, and for which other processes.
std::map<Id, std::map<Id, double>> pipe_waits(const Evidence& evidence) {
  std::map<Id, std::map<Id, double>> edges;
  for (const WaitTotal& total : evidence.waits) {
    if (evidence.wait_of(total).kind != WaitKind::kPipe) continue;
    for (const Stay& stay : total.stays) {
      std::set<Id> others;
      for (const Id owner : evidence.owner_threads(stay)) others.insert(evidence.process_of(owner));
      others.erase(evidence.process_of(stay.thread));
      for (const Id other : others) edges[evidence.process_of(stay.thread)][other] += evidence.profile.weight(stay);
    }
  }
  return edges;
}

// Like processes, or like threads of one process.
struct Member {
  std::vector<Id> threads;
  double share;  // Of the time that it worked.
};

void find_outlier(const Evidence& evidence, std::vector<Member> members, Findings& findings) {
  constexpr double kLeastGap = 0.3;
  if (members.size() < 3) return;
  std::ranges::stable_sort(members, std::greater(), &Member::share);
  const double median = members[members.size() / 2].share;
  // In a glimpse, any of them may be in the middle of one piece of work.
  const double least = std::max({3 * median, median + kLeastGap, evidence.is_brief() ? 0.85 : 0});
  const auto is_unlike = [least](const Member& member) { return member.share >= least; };
  const size_t count = std::ranges::count_if(members, is_unlike);
  if (count == 0 || 3 * count > members.size()) return;
  std::vector<Id> threads;
  std::vector<Id> peers;
  double own = 0;
  double others = 0;
  for (const Member& member : members) {
    (is_unlike(member) ? own : others) += member.share;
    std::ranges::copy(member.threads, std::back_inserter(is_unlike(member) ? threads : peers));
  }
  const Subject who = subject_of(evidence, threads);
  const Id process = evidence.process_of(threads.front());
  const bool is_process =
      count == 1 && members.front().threads.size() == evidence.threads_by_process.at(process).size();
  const WorkPhrase work = work_phrase(evidence, evidence.running_stays(threads));
  findings.push_back({FindingKind::kOutlier,
                      Rank::kShape,
                      kOutlierSize,
                      fmt::format("{}{} worked {} of the time, {} {} peers {}. {}", who.name,
                                  is_process ? fmt::format(", `{}`,", short_command(evidence, process)) : "",
                                  percent(own / static_cast<double>(count)), who.its(), members.size() - count,
                                  percent(others / static_cast<double>(members.size() - count)), work.text),
                      threads,
                      {},
                      is_process ? fmt::format("--process {}", evidence.recording.processes[process].pid)
                                 : fmt::format("--thread {}", evidence.recording.threads[threads.front()].tid),
                      {},
                      peers});
}

}  // namespace

void find_barrier(const Evidence& evidence, Findings& findings) {
  constexpr double kLeastAtBarrier = 0.3;
  std::map<Id, double> at_barrier;  // By thread.
  for (const Id thread : evidence.threads) {
    for (const Stay& stay : evidence.profile.history(thread)) {
      if (is_at_openmp_barrier(evidence.places, evidence.recording.samples[stay.sample].stack))
        at_barrier[thread] += evidence.profile.weight(stay);
    }
  }
  std::vector<Id> waiters;
  double weight = 0;
  for (const auto& [thread, waited] : at_barrier) {
    if (waited < kLeastAtBarrier * evidence.window_of(thread)) continue;
    waiters.push_back(thread);
    weight += waited;
  }
  if (waiters.empty() || !is_working(evidence)) return;

  std::vector<Stay> work = evidence.running_stays(evidence.threads_by_process.at(evidence.process_of(waiters.front())));
  std::erase_if(work, [&](const Stay& stay) {
    const Sample& sample = evidence.recording.samples[stay.sample];
    return sample.stack == kNone || is_at_openmp_barrier(evidence.places, sample.stack);
  });
  // The runtime calls a region's code, so a region is the frame that it has called. The rest is serial.
  std::map<Id, double> regions;
  std::map<Id, std::vector<Stay>> stays_by_region;
  for (const Stay& stay : work) {
    const std::vector<Id> frames = evidence.recording.frames_of(evidence.recording.samples[stay.sample].stack);
    const auto runtime = std::ranges::find_if(
        frames, [&](Id frame) { return evidence.places.is_in_openmp(evidence.recording.frames[frame]); });
    const Id region = runtime != frames.end() && runtime != frames.begin()
                          ? evidence.places.key(*(runtime - 1), Grain::kFunction)
                          : kNone;
    regions[region] += evidence.profile.weight(stay);
    stays_by_region[region].push_back(stay);
  }
  if (regions.empty()) return;
  const Id region = key_of_most(regions);
  const std::optional<HotPlace> place = find_hot_place(evidence.profile, stays_by_region[region]);
  if (!place) return;
  const std::string calls = calls_text(evidence.places, place->frames, 60);
  findings.push_back({FindingKind::kWaiting,
                      Rank::kShape,
                      kBarrierSize,
                      fmt::format("{} waited {} at the barrier of its OpenMP team, {}.",
                                  subject_of(evidence, waiters).name, time_phrase(evidence, weight, waiters),
                                  region == kNone ? "while serial code ran in " + calls
                                                  : "for a thread with more to do in the region at " + calls),
                      waiters,
                      {},
                      around_flags(evidence.places, place->frames.front())});
}

void find_build(const Evidence& evidence, Findings& findings) {
  constexpr size_t kLeastSteps = 3;
  constexpr size_t kMostNamed = 2;
  if (evidence.threads_by_process.size() <= kLeastSteps || evidence.is_brief()) return;
  // A step is a process that came or went, and did not just wait for another.
  std::map<std::string, double> programs;
  std::multimap<double, Id, std::greater<>> steps;
  size_t short_lived = 0;
  double total = 0;
  for (const auto& [process, threads] : evidence.threads_by_process) {
    const Tally tally = evidence.of_process(process);
    const double life = evidence.of_thread(threads.front()).total();
    const double busy = std::min(life, tally[Activity::kRunning] + tally[Activity::kSleep] + tally[Activity::kMidWork]);
    if (evidence.activities.is_server(process)) return;
    short_lived += life < 0.9 * evidence.window_of(threads.front()) ? 1 : 0;
    if (busy < life / 2) continue;
    programs[evidence.recording.processes[process].name] += busy;
    steps.emplace(busy, process);
    total += busy;
  }
  if (short_lived < kLeastSteps || steps.size() < kLeastSteps || evidence.working() < kLeastThreads) return;

  const double seconds = std::chrono::duration<double>(evidence.profile.duration()).count();
  std::vector<std::string> longest;
  Finding finding{FindingKind::kHot, Rank::kShape, kBuildSize, {}, {}, {}, "--by process"};
  for (auto step = steps.begin(); step != steps.end() && longest.size() < kMostNamed; ++step) {
    const std::chrono::duration<double> time(seconds * evidence.mean_threads(step->first));
    longest.push_back(fmt::format("{} ({})", input_of(evidence, step->second),
                                  duration_text(std::chrono::duration_cast<Duration>(time))));
    finding.threads.push_back(evidence.threads_by_process.at(step->second).front());
  }
  const TimeSplit split = evidence.usage.split(evidence.threads);
  const std::vector<Survey>& surveys = evidence.recording.readings.surveys;
  const std::string program = key_of_most(programs);
  finding.text = fmt::format(
      "It ran at least {} programs, and kept {:.1f}{} cores in use. {} took {} of their time. The longest were {}.",
      evidence.threads_by_process.size(),
      evidence.mean_threads(split.on_processor.value_or(split.runnable()) * split.weight),
      surveys.empty() ? "" : fmt::format(" of {}", surveys.front().cpu_count), clip(printable(program), 32),
      percent(programs[program] / total), fmt::join(longest, " and "));
  findings.push_back(std::move(finding));
}

void find_pipeline(const Evidence& evidence, Findings& findings) {
  const std::map<Id, std::map<Id, double>> edges = pipe_waits(evidence);
  const auto next_stage = [&](Id process) {
    const auto found = edges.find(process);
    if (found == edges.end()) return kNone;
    const Id next = key_of_most(found->second);
    return evidence.mean_threads(found->second.at(next)) >= 0.4 ? next : kNone;
  };
  std::map<Id, double> ends;  // With how many stages wait for each.
  for (const auto& [process, others] : edges) {
    Id end = process;
    for (size_t steps = 0; steps < std::min<size_t>(edges.size(), 64) && next_stage(end) != kNone; ++steps)
      end = next_stage(end);
    const bool are_siblings = evidence.recording.processes[process].parent == evidence.recording.processes[end].parent;
    if (end != process && next_stage(end) == kNone && are_siblings) ++ends[end];
  }
  if (ends.empty()) return;
  const Id stage = key_of_most(ends);
  const Tally tally = evidence.of_process(stage);
  // A stage that only sleeps holds up those that have something for it. Those that it feeds are just idle.
  const bool holds_up_writer = std::ranges::any_of(evidence.waits, [&](const WaitTotal& total) {
    const Wait& wait = evidence.wait_of(total);
    return wait.kind == WaitKind::kPipe && wait.writing &&
           next_stage(evidence.process_of(total.typical.thread)) == stage;
  });
  if (!holds_up_writer && evidence.mean_threads(tally[Activity::kRunning] + tally[Activity::kMidWork]) < 0.5) return;
  const std::vector<Id>& threads = evidence.threads_by_process.at(stage);
  const double working = std::min(evidence.mean_threads(tally[Activity::kRunning]), 1.0);
  const WorkPhrase work = working >= 0.5 ? work_phrase(evidence, evidence.running_stays(threads)) : WorkPhrase();
  const auto waiting = static_cast<size_t>(ends[stage]);
  findings.push_back(
      {FindingKind::kOutlier,
       Rank::kShape,
       kPipelineSize,
       trimmed(fmt::format("{}, `{}`, is the stage of the pipeline that {} on. It worked {} of the time. {}",
                           named_process(evidence, stage), short_command(evidence, stage),
                           waiting == 1 ? "1 other waits" : fmt::format("{} others wait", waiting), percent(working),
                           work.text)),
       threads,
       {},
       fmt::format("--process {}", evidence.recording.processes[stage].pid)});
}

void find_outliers(const Evidence& evidence, Findings& findings) {
  if (!is_working(evidence)) return;
  const auto member_of = [&](const std::vector<Id>& threads) {
    return Member{
        threads, std::min(evidence.of_threads(threads)[Activity::kRunning] / evidence.window_of(threads.front()), 1.0)};
  };
  const auto has_lasted = [&](Id thread) {
    return evidence.of_thread(thread).total() >= evidence.window_of(thread) / 2;
  };
  std::map<std::string_view, std::vector<Member>> processes;
  for (const auto& [process, threads] : evidence.threads_by_process) {
    // A parent that only waits for the others is no peer of theirs.
    const bool is_parent =
        evidence.of_thread(threads.front())[Activity::kForChild] > evidence.window_of(threads.front()) / 2;
    if (has_lasted(threads.front()) && !(is_parent && threads.size() == 1))
      processes[evidence.recording.processes[process].name].push_back(member_of(threads));
  }
  const size_t before = findings.size();
  for (const auto& [name, members] : processes) find_outlier(evidence, members, findings);
  if (findings.size() > before) return;
  // A runtime starts all its threads in one function, and tells them apart by name. Threads whose names differ only in
  // a number are a pool wherever they started.
  std::map<std::tuple<Id, std::string, std::string_view>, std::vector<Member>> pools;
  for (const Group& group : evidence.profile.groups()) {
    if (group.is_main || group.is_go) continue;
    for (const Id thread : members_of(group)) {
      std::string name = evidence.recording.threads[thread].name;
      const bool has_own_name = name != evidence.recording.process_of(thread).name;
      const bool is_numbered = std::erase_if(name, [](unsigned char c) { return std::isdigit(c) != 0; }) > 0;
      const std::string_view role = has_own_name && is_numbered ? std::string_view() : group.name;
      if (has_lasted(thread)) pools[{evidence.process_of(thread), name, role}].push_back(member_of({thread}));
    }
  }
  for (const auto& [key, members] : pools) find_outlier(evidence, members, findings);
}

}  // namespace pausestack::report
