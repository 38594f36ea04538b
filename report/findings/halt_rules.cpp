// A process that will not go on: crashed, deadlocked, stopped or frozen.
#include <fmt/ranges.h>

#include <algorithm>

#include "report/findings/phrases.h"
#include "report/findings/rules.h"

namespace pausestack::report {
namespace {

Finding frozen_finding(const Evidence& evidence, const std::vector<Id>& threads) {
  const Survey& survey = *evidence.profile.last_survey(evidence.process_of(threads.front()));
  const Subject who = subject_of(evidence, threads);
  Finding finding{FindingKind::kStopped, Rank::kHalted, static_cast<double>(threads.size()),
                  fmt::format("{} {} frozen with the cgroup {}, as by `docker pause` or `systemctl freeze`.", who.name,
                              who.was(), clip(printable(survey.frozen), 80)),
                  threads};
  if (survey.freezer.ends_with("/freezer.state")) finding.next = "echo THAWED > " + shell_word(survey.freezer);
  if (survey.freezer.ends_with("/cgroup.freeze")) finding.next = "echo 0 > " + shell_word(survey.freezer);
  return finding;
}

Finding stopped_finding(const Evidence& evidence, const std::vector<Id>& threads) {
  const Survey* survey = evidence.profile.last_survey(evidence.process_of(threads.front()));
  const Subject who = subject_of(evidence, threads);
  Finding finding{FindingKind::kStopped, Rank::kHalted, static_cast<double>(threads.size()),
                  fmt::format("{} {} stopped {}, ", who.name, who.was(),
                              time_phrase(evidence, evidence.of_threads(threads)[Activity::kStopped], threads)),
                  threads};
  if (survey != nullptr && survey->tracer.pid != 0) {
    finding.text += fmt::format("under the tracer {}. Let that continue it, or detach.", process_text(survey->tracer));
    finding.other_pids = {survey->tracer.pid};
    return finding;
  }
  finding.text += "by a signal such as Ctrl-Z's. SIGCONT continues it.";
  std::set<int> pids;
  for (const Id thread : threads) pids.insert(evidence.recording.process_of(thread).pid);
  finding.next = fmt::format("kill -CONT {}", fmt::join(pids, " "));
  return finding;
}

Finding with_waiters(const Evidence& evidence, Finding finding) {
  constexpr size_t kMostNamed = 4;
  const std::set<Id> halted(finding.threads.begin(), finding.threads.end());
  const auto is_halted = [&](Id thread) { return halted.contains(thread); };
  std::set<Id> processes;
  for (const WaitTotal& total : evidence.waits) {
    if (total.activity == Activity::kForWork || std::ranges::none_of(evidence.owner_threads(total.typical), is_halted))
      continue;
    for (const Id thread : threads_in(total)) {
      if (is_halted(thread)) continue;
      finding.peers.push_back(thread);
      processes.insert(evidence.process_of(thread));
    }
  }
  std::vector<std::string> names;
  for (const Id process : processes) {
    finding.other_pids.push_back(evidence.recording.processes[process].pid);
    if (names.size() < kMostNamed) names.push_back(named_process(evidence, process));
  }
  if (names.size() < processes.size()) names.push_back(fmt::format("{} more", processes.size() - names.size()));
  if (!names.empty()) finding.text += fmt::format(" Waiting for it: {}.", fmt::join(names, ", "));
  return finding;
}

}  // namespace

void find_crash(const Evidence& evidence, Findings& findings) {
  const Crash* crash = evidence.profile.crash();
  if (crash == nullptr || evidence.profile.history(crash->thread).empty()) return;
  const bool was_killed = crash->sender && *crash->sender != evidence.recording.process_of(crash->thread).pid;
  if (was_killed) return;
  const Id stack = evidence.recording.samples[evidence.profile.history(crash->thread).back().sample].stack;
  findings.push_back({FindingKind::kCrash,
                      Rank::kHalted,
                      1e9,
                      fmt::format("Thread {} took {} at {}.", evidence.recording.threads[crash->thread].tid,
                                  clip(printable(crash->signal), 20),
                                  calls_text(evidence.places, evidence.places.own_frames(stack, 4), 60)),
                      {crash->thread}});
}

void find_deadlocked(const Evidence& evidence, Findings& findings) {
  constexpr size_t kMostNamed = 6;
  const std::vector<Deadlock>& deadlocks = evidence.verdict.deadlocks;
  if (deadlocks.empty()) return;
  Finding finding{FindingKind::kDeadlock, Rank::kHalted, 1e6};
  size_t behind = 0;
  for (const Deadlock& deadlock : deadlocks) {
    for (const Stay& stay : deadlock.cycle) finding.threads.push_back(stay.thread);
    behind += deadlock.behind.size();
  }
  const std::vector<Stay>& cycle = deadlocks.front().cycle;
  std::vector<int> tids;
  for (const Stay& stay : std::span(cycle).first(std::min(cycle.size(), kMostNamed)))
    tids.push_back(evidence.recording.threads[stay.thread].tid);
  const Id stack = evidence.recording.samples[cycle.front().sample].stack;
  const std::string place = stack_place(evidence.places, stack);
  finding.text = cycle.size() == 1
                     ? fmt::format("Thread {} waits for itself, at {}", tids.front(), place)
                     : fmt::format("{} threads ({}{}) wait for each other, the first at {}", cycle.size(),
                                   fmt::join(tids, ", "), cycle.size() > kMostNamed ? ", ..." : "", place);
  if (const Id interrupted = evidence.places.interrupted_stack(stack); interrupted != kNone)
    finding.text += ", in a signal handler that has interrupted " + stack_place(evidence.places, interrupted);
  finding.text += ". " + cycle_text(evidence, cycle);
  if (deadlocks.size() > 1) finding.text += fmt::format(" There are {} such cycles.", deadlocks.size());
  if (behind > 0)
    finding.text += fmt::format(" {} behind {}.", count_of(behind, "more thread") + (behind == 1 ? " waits" : " wait"),
                                cycle.size() == 1 ? "it" : "them");
  findings.push_back(std::move(finding));
}

void find_stopped(const Evidence& evidence, Findings& findings) {
  std::vector<Id> stopped;
  std::vector<Id> frozen;
  for (const Id thread : evidence.threads) {
    const Survey* survey = evidence.profile.last_survey(evidence.process_of(thread));
    if (survey != nullptr && !survey->frozen.empty()) {
      frozen.push_back(thread);
    } else if (evidence.of_thread(thread)[Activity::kStopped] >= evidence.window_of(thread) / 4) {
      stopped.push_back(thread);
    }
  }
  if (!frozen.empty()) findings.push_back(with_waiters(evidence, frozen_finding(evidence, frozen)));
  if (!stopped.empty()) findings.push_back(with_waiters(evidence, stopped_finding(evidence, stopped)));
}

}  // namespace pausestack::report
