#include "report/analysis/processes.h"

#include <algorithm>
#include <map>
#include <set>

#include "report/analysis/timeline.h"

namespace pausestack::report {

std::vector<ProcessTime> time_processes(const Profile& profile) {
  struct Life {
    Id first = kNone, end = 0;
    double running = 0;
  };
  const Recording& recording = profile.recording();
  std::map<Id, Life> lives;
  for (const Stay& stay : chosen_stays(profile, true)) {
    Life& life = lives[recording.threads[stay.thread].process];
    const std::vector<Stay>& history = profile.history(stay.thread);
    life.first = std::min(life.first, history.front().first);
    life.end = std::max(life.end, history.back().end);
    if (recording.samples[stay.sample].state == State::kRunning) life.running += profile.weight(stay);
  }
  std::vector<ProcessTime> times;
  for (const auto& [process, life] : lives) {
    const Duration span = recording.pauses()[life.end - 1].time - recording.pauses()[life.first].time;
    const Run& run = recording.runs[recording.processes[process].run];
    times.push_back({process, span + std::min(run.interval, run.duration - span),
                     life.running / profile.weight(life.first, life.end)});
  }
  std::ranges::stable_sort(times, std::greater(), &ProcessTime::wall);
  return times;
}

bool waits_for_outsiders(const Profile& profile) {
  std::set<std::pair<Id, int>> sampled;
  for (const Process& process : profile.recording().processes) sampled.emplace(process.run, process.pid);
  return std::ranges::any_of(chosen_stays(profile, true), [&](const Stay& stay) {
    const Wait* wait = profile.wait_of(stay);
    return wait != nullptr && std::ranges::any_of(wait->owners, [&](const Owner& owner) {
             return !sampled.contains({profile.recording().process_of(stay.thread).run, owner.pid});
           });
  });
}

}  // namespace pausestack::report
