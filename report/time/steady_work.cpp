#include "report/time/steady_work.h"

#include <algorithm>
#include <set>

#include "report/recording/call_wrapper.h"
#include "report/runtimes/registry.h"

namespace pausestack::report {

SteadyWork::SteadyWork(const Profile& profile, const CallRuns& calls)
    : profile_(profile), recording_(profile.recording()), calls_(calls), counters_(recording_.threads.size()) {
  for (const Counters& reading : recording_.readings.counters) counters_[reading.thread].push_back(&reading);
}

// A server that is kept busy never sleeps in its wait, but goes on reading and answering.
bool SteadyWork::serves_requests(const Run& run) const {
  if (run.node == 0 || !calls_.caller_idles(run)) return false;
  size_t reads = 0;
  size_t writes = 0;
  size_t hidden = 0;
  for (Id pause = run.first; pause < run.end; ++pause) {
    const Stay* stay = profile_.stay_at(run.thread, pause);
    const Sample* sample = stay != nullptr ? &recording_.samples[stay->sample] : nullptr;
    if (sample == nullptr || sample->state != State::kRunning) continue;
    hidden += sample->end == End::kInKernel ? 1 : 0;
    if (sample->stack == kNone) continue;
    const Id frame = wrapper_frame(recording_, sample->stack);
    if (sample->mode != Mode::kKernel && !profile_.places().is_library(frame)) continue;
    const std::string& name = profile_.places().function_name(frame);
    reads += has_role(name, Role::kTakesInput) ? 1 : 0;
    writes += has_role(name, Role::kGivesOutput) ? 1 : 0;
  }
  const size_t length = run.end - run.first;
  return (reads > 0 && writes > 0 && 5 * (reads + writes) >= length) || 4 * hidden >= length;
}

bool SteadyWork::keeps_reading_and_writing(const Run& run) const {
  constexpr uint64_t kManyCalls = 10;
  const std::vector<const Counters*>& readings = counters_[run.thread];
  const auto first = std::ranges::lower_bound(readings, recording_.pauses()[run.first].time, {}, &Counters::time);
  const auto end = std::ranges::upper_bound(readings, recording_.pauses()[run.end - 1].time, {}, &Counters::time);
  if (first >= end) return false;
  const Counters& before = **first;
  const Counters& after = **std::prev(end);
  return after.reads >= before.reads + kManyCalls && after.writes >= before.writes + kManyCalls;
}

// A loop that is mostly in one costly `function` is elsewhere too briefly for the pauses to find it there for sure,
// and how briefly moves with the load. If it serves requests, the kernel counts them.
bool SteadyWork::is_saturated(const Run& run, const Run& function) const {
  // Its own pauses alone, as other threads may run the same loop with far less to do.
  const Id loop = run.node == 0 ? 0 : calls_.nodes()[run.node].parent;
  const uint64_t elsewhere = calls_.own_pauses(run.thread, loop) - (run.end - run.first);
  const uint64_t elsewhere_in_function = calls_.own_pauses(run.thread, function.node) - (function.end - function.first);
  if (4 * elsewhere_in_function > 3 * elsewhere && !calls_.is_mostly_waiting(run)) return true;
  return 2 * elsewhere_in_function >= elsewhere && keeps_reading_and_writing(run);
}

// Requests that follow each other without an idle wait look like one, but go through their usual calls again and again.
bool SteadyWork::is_burst_of_usual_work(const Run& run) const {
  constexpr uint32_t kManyTurns = 4;
  const Node& node = calls_.nodes()[run.node];
  if (node.kind != Node::Kind::kFunction || run.turns < kManyTurns) return false;
  std::set<Id> callees;
  for (Id pause = run.first; pause < run.end;) {
    const Stay* stay = profile_.stay_at(run.thread, pause);
    pause = stay != nullptr ? stay->end : pause + 1;
    const Id frame = stay != nullptr ? profile_.places().own_frame(recording_.samples[stay->sample].stack) : kNone;
    if (frame != kNone) callees.insert(profile_.places().key(frame, Grain::kFunction));
  }
  return callees.size() > 1 && node.pauses - node.long_pauses >= kManyTurns;
}

}  // namespace pausestack::report
