// A process that will not go on: crashed, deadlocked, stopped or frozen.
#include "report/findings/phrases.h"
#include "report/findings/rules.h"

namespace pausestack::report {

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
  const std::string place = calls_text(
      evidence.places, evidence.places.own_frames(evidence.recording.samples[cycle.front().sample].stack, 1), 40);
  finding.text = cycle.size() == 1
                     ? fmt::format("Thread {} waits for itself, at {}.", tids.front(), place)
                     : fmt::format("{} threads ({}{}) wait for each other, the first at {}.", cycle.size(),
                                   fmt::join(tids, ", "), cycle.size() > kMostNamed ? ", ..." : "", place);
  if (deadlocks.size() > 1) finding.text += fmt::format(" There are {} such cycles.", deadlocks.size());
  if (behind > 0)
    finding.text += fmt::format(" {} behind {}.", count_of(behind, "more thread") + (behind == 1 ? " waits" : " wait"),
                                cycle.size() == 1 ? "it" : "them");
  findings.push_back(std::move(finding));
}

void find_stopped(const Evidence& evidence, Findings& findings) {
  std::vector<Id> stopped;
  std::vector<Id> frozen;
  std::string cgroup;
  for (const Id thread : evidence.threads) {
    const Survey* survey = evidence.profile.last_survey(evidence.process_of(thread));
    if (survey != nullptr && !survey->frozen.empty()) {
      frozen.push_back(thread);
      cgroup = survey->frozen;
    } else if (evidence.of_thread(thread)[Activity::kStopped] >= evidence.window_of(thread) / 4) {
      stopped.push_back(thread);
    }
  }
  if (!frozen.empty()) {
    const Subject who = subject_of(evidence, frozen);
    findings.push_back({FindingKind::kStopped, Rank::kHalted, static_cast<double>(frozen.size()),
                        fmt::format("{} {} frozen with the cgroup {}, as by `docker pause` or `systemctl freeze`.",
                                    who.name, who.was(), clip(printable(cgroup), 80)),
                        frozen});
  }
  if (stopped.empty()) return;
  const Subject who = subject_of(evidence, stopped);
  findings.push_back(
      {.kind = FindingKind::kStopped,
       .rank = Rank::kHalted,
       .size = static_cast<double>(stopped.size()),
       .text = fmt::format("{} {} stopped {}, by a signal such as Ctrl-Z's, or by a tracer.", who.name, who.was(),
                           time_phrase(evidence, evidence.of_threads(stopped)[Activity::kStopped], stopped)),
       .threads = stopped,
       .next = fmt::format("kill -CONT {}", evidence.recording.process_of(stopped.front()).pid)});
}

}  // namespace pausestack::report
