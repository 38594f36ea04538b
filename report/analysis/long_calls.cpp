#include "report/analysis/long_calls.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "report/analysis/call_runs.h"
#include "report/knowledge/known_functions.h"

namespace pausestack::report {
namespace {

using namespace std::chrono_literals;
using CallNode = CallRuns::Node;
using CallRun = CallRuns::Run;

constexpr Duration kShortestStall = 40ms;         // From its first pause to its last.
constexpr Duration kShortestInEventLoop = 100ms;  // Where little is known of what is usual.
constexpr int kTimesUsual = 4;
constexpr uint64_t kRunsToKnowUsual = 10;  // One in so many may be longer than what is usual.
constexpr double kChanceOfFalseStall = 1e-3;
constexpr double kSurpriseOfLongRun = 5;

class LongCallFinder {
 public:
  LongCallFinder(const Profile& profile, const Activities& activities)
      : profile_(profile),
        recording_(profile.recording()),
        activities_(activities),
        calls_(profile, activities),
        nodes_(calls_.nodes()),
        runs_(calls_.runs()),
        counters_(recording_.threads.size()) {
    for (const Counters& reading : recording_.readings.counters) counters_[reading.thread].push_back(&reading);
    for (const CallRun& run : runs_) {
      own_pauses_[{run.thread, run.node}] += run.end - run.first;
      if (span(run) >= kShortestStall) long_pauses_[run.node] += run.end - run.first;
    }
    for (const CallRun& run : runs_) {
      if (run.node != 0 && !run.has_rest && surprise(run) >= kSurpriseOfLongRun)
        long_spans_[nodes_[run.node].parent].push_back(span(run));
    }
    for (const CallNode& node : nodes_) {
      if (node.kind == CallNode::Kind::kFunction)
        function_pauses_[profile.places().key(node.frame, Grain::kFunction)] += node.pauses;
    }
    for (auto& [node, spans] : long_spans_) std::ranges::sort(spans, std::greater());
  }

  std::vector<LongCall> find() {
    std::vector<LongCall> found;
    // Outer runs come first in this order, and take in their parts.
    for (auto id = static_cast<Id>(runs_.size()); id-- > 0;) {
      const CallRun& run = runs_[id];
      const bool is_told = !found.empty() && found.back().thread == run.thread && found.back().first < run.end;
      if (is_told || !(is_stall(run) || is_stuck_callback(run)) || is_turn_of_a_goroutine(run)) continue;
      const CallRun& core = runs_[innermost_part(id, 2)];
      const CallRun& function = runs_[innermost_part(id, (run.end - run.first) / 5)];
      if (is_burst_of_usual_work(function) || serves_requests(run) || is_saturated(run, function)) continue;
      found.push_back({run.thread, core.first, core.end, telling_frame(function.node, run.node), is_in_main_loop(run)});
    }
    std::ranges::sort(found, {}, [](const LongCall& stretch) { return std::pair(stretch.thread, stretch.first); });
    return found;
  }

 private:
  [[nodiscard]] Duration span(const CallRun& run) const {
    return recording_.pauses()[run.end - 1].time - recording_.pauses()[run.first].time;
  }

  // If calls were short, each pause would find this one by its share of the time. This is minus the logarithm of the
  // chance that so many in a row would. A wait in which the thread has not run is certain to be one call.
  [[nodiscard]] double surprise(const CallRun& run) const {
    const CallNode& node = nodes_[run.node];
    if (node.kind == CallNode::Kind::kWait) return INFINITY;
    const double length = run.end - run.first;
    // The share is known only from the other pauses, which may be few. So each of the run's adds to it in turn.
    const auto surprise_among = [length](uint64_t part, uint64_t whole) {
      const double hits = static_cast<double>(part) + 1;
      const double all = static_cast<double>(whole) + 2;
      return std::lgamma(all) - std::lgamma(all - length) - std::lgamma(hits) + std::lgamma(hits - length);
    };
    const double among_all = surprise_among(node.pauses, nodes_[node.parent].pauses);
    // One thread may be far busier than the others that run the same code.
    const uint64_t own_whole = own_pauses_.at({run.thread, node.parent});
    if (own_whole / 2 < run.end - run.first) return among_all;
    return std::min(among_all, surprise_among(own_pauses_.at({run.thread, run.node}), own_whole));
  }

  // The same for the chance that the pauses which found the caller elsewhere would leave so long a gap somewhere.
  [[nodiscard]] double surprise_of_gap(const CallRun& run) const {
    const auto all = static_cast<double>(nodes_[nodes_[run.node].parent].pauses);
    const double others = all - static_cast<double>(nodes_[run.node].pauses);
    return others == 0 ? 0 : -others * std::log1p(-(run.end - run.first) / all) - std::log1p(others);
  }

  // In a burst of requests, some pauses in a row fall on their largest step by chance.
  [[nodiscard]] bool is_chance_in_burst(const CallRun& run, double needed) const {
    constexpr double kSurpriseOfBurst = 3;
    const CallNode& node = nodes_[run.node];
    const CallNode& caller = nodes_[node.parent];
    if (!caller.has_rest || is_mostly_waiting(run)) return false;
    const auto usual =
        static_cast<double>(node.pauses - node.rest_pauses) - static_cast<double>(long_pauses_.at(run.node));
    const double work = static_cast<double>(caller.pauses - caller.rest_pauses - (node.pauses - node.rest_pauses)) +
                        std::max(usual, 0.0);
    const double busy_share = (work + 1) / (work + static_cast<double>(caller.rest_pauses) + 2);
    const bool is_in_burst = -std::log(busy_share) * calls_.work_around(run) >= kSurpriseOfBurst;
    return is_in_burst && -std::log((std::max(usual, 0.0) + 1) / (work + 2)) * (run.end - run.first) < needed;
  }

  [[nodiscard]] bool is_far_longer_than_usual(const CallRun& run) const {
    const Id caller = nodes_[run.node].parent;
    const std::vector<Duration>& spans = long_spans_.at(caller);
    const uint64_t count = nodes_[caller].child_runs;
    if (count < kRunsToKnowUsual && !(nodes_[caller].has_event_loop && span(run) >= kShortestInEventLoop)) return false;
    const size_t rank = std::max<size_t>(count / kRunsToKnowUsual, 1);
    return rank >= spans.size() || span(run) >= kTimesUsual * spans[rank];
  }

  [[nodiscard]] bool is_mostly_waiting(const CallRun& run) const {
    const Stay* stay = profile_.stay_at(run.thread, run.first + (run.end - run.first) / 2);
    return stay != nullptr && recording_.samples[stay->sample].state != State::kRunning;
  }

  // A program that goes through phases does not come back to what it did before one.
  [[nodiscard]] bool interrupts_loop(const CallRun& run) const {
    const CallNode& node = nodes_[run.node];
    const std::vector<Stay>& history = profile_.history(run.thread);
    const bool has_start = run.first > history.front().first;
    const bool has_end = run.end < history.back().end;
    const bool is_held_up = nodes_[node.parent].has_rest || is_mostly_waiting(run);
    const bool recurs = node.first_seen < run.first || node.last_seen >= run.end;
    if (!has_end) return has_start && (is_held_up || (recurs && node.pauses < nodes_[node.parent].pauses / 2));
    const report::Run& whole = recording_.runs[recording_.process_of(run.thread).run];
    if (!has_start) return !whole.is_launch && run.first == profile_.window(whole).first && (is_held_up || recurs);
    if (children_.empty()) {
      for (Id id = 1; id < nodes_.size(); ++id) children_.emplace(nodes_[id].parent, id);
    }
    const auto [first, end] = children_.equal_range(node.parent);
    return std::any_of(first, end, [&](const auto& entry) {
      return nodes_[entry.second].first_seen < run.first && nodes_[entry.second].last_seen >= run.end;
    });
  }

  // A stall that fills most of the recording leaves few pauses to show what is usual. It is enough that they all lie
  // outside it.
  [[nodiscard]] bool has_left_event_loop(const CallRun& run) const {
    return nodes_[nodes_[run.node].parent].has_event_loop && span(run) >= 5 * kShortestInEventLoop &&
           surprise(run) >= kSurpriseOfLongRun && surprise_of_gap(run) >= -std::log(kChanceOfFalseStall);
  }

  [[nodiscard]] bool is_stall(const CallRun& run) const {
    if (run.node == 0 || run.has_rest || span(run) < kShortestStall) return false;
    const CallNode& caller = nodes_[nodes_[run.node].parent];
    // Where the caller lasts hardly longer than the call, it is the caller that has to be judged.
    const CallRun& outer = runs_[run.parent];
    const bool is_in_loop = outer.has_rest || outer.node == 0 || span(outer) > 2 * span(run) || spans_history(outer);
    const double needed = std::log(static_cast<double>(caller.pauses) / kChanceOfFalseStall);
    const bool is_one_stretch = surprise(run) >= needed || has_left_event_loop(run);
    return is_in_loop && is_one_stretch && !is_chance_in_burst(run, needed) && is_far_longer_than_usual(run) &&
           interrupts_loop(run);
  }

  // Go moves a busy goroutine from thread to thread, so how long one thread has it says nothing.
  [[nodiscard]] bool is_turn_of_a_goroutine(const CallRun& run) const {
    const auto has_it = [&](const Group& group) {
      return group.is_go && std::ranges::count(group.threads, run.thread) > 0;
    };
    return is_in_main_loop(run) && !is_mostly_waiting(run) && std::ranges::any_of(profile_.groups(), has_it);
  }

  [[nodiscard]] bool spans_history(const CallRun& run) const {
    const std::vector<Stay>& history = profile_.history(run.thread);
    return 10 * uint64_t{run.end - run.first} >= 9 * uint64_t{history.back().end - history.front().first};
  }

  // An event loop that is known by its functions need never have been seen to wait.
  [[nodiscard]] bool is_stuck_callback(const CallRun& run) const {
    constexpr Id kLeastPauses = 50;
    if (run.node != 0 || run.has_rest || run.end - run.first < kLeastPauses || !spans_history(run)) return false;
    const std::vector<Stay>& history = profile_.history(run.thread);
    const bool is_launch = recording_.runs[recording_.process_of(run.thread).run].is_launch;
    return !is_launch && std::ranges::all_of(history, [this](const Stay& stay) {
      return activities_.blocks_event_loop(stay) && recording_.samples[stay.sample].state == State::kRunning;
    });
  }

  [[nodiscard]] bool is_in_main_loop(const CallRun& run) const {
    return run.node == 0 || nodes_[nodes_[run.node].parent].has_rest || spans_history(runs_[run.parent]);
  }

  // The innermost part of a run that lacks at most so many of its pauses, and less than a third.
  [[nodiscard]] Id innermost_part(Id id, Id most_lacking) const {
    const CallRun& run = runs_[id];
    const Id length = run.end - run.first;
    const Id least = length - std::min(most_lacking, (length - 1) / 3);
    Id innermost = id;
    for (Id part = id; part-- > 0;) {
      if (runs_[part].thread != run.thread || runs_[part].first < run.first) break;
      if (runs_[part].end - runs_[part].first >= least) innermost = part;
    }
    return innermost;
  }

  // The innermost function from `node` up to the call's own that is not mostly called from elsewhere, as a clock is.
  [[nodiscard]] Id telling_frame(Id node, Id call) const {
    for (; node != 0; node = nodes_[node].parent) {
      const CallNode& known = nodes_[node];
      if (known.kind != CallNode::Kind::kFunction) continue;
      const bool is_outermost = known.depth <= nodes_[call].depth + 1;
      if (is_outermost || function_pauses_.at(profile_.places().key(known.frame, Grain::kFunction)) <= 2 * known.pauses)
        return known.frame;
    }
    return kNone;
  }

  // A server that is kept busy never sleeps in its wait, but goes on reading and answering.
  [[nodiscard]] bool serves_requests(const CallRun& run) const {
    if (run.node == 0 || !nodes_[nodes_[run.node].parent].has_rest) return false;
    size_t reads = 0;
    size_t writes = 0;
    size_t hidden = 0;
    for (Id pause = run.first; pause < run.end; ++pause) {
      const Stay* stay = profile_.stay_at(run.thread, pause);
      const Sample* sample = stay != nullptr ? &recording_.samples[stay->sample] : nullptr;
      if (sample == nullptr || sample->state != State::kRunning) continue;
      hidden += sample->end == End::kInKernel ? 1 : 0;
      if (sample->stack == kNone) continue;
      const std::string& name = profile_.places().function_name(recording_.stacks[sample->stack].frame);
      reads += has_role(name, Role::kTakesInput) ? 1 : 0;
      writes += has_role(name, Role::kGivesOutput) ? 1 : 0;
    }
    const size_t length = run.end - run.first;
    return (reads > 0 && writes > 0 && 5 * (reads + writes) >= length) || 4 * hidden >= length;
  }

  [[nodiscard]] bool keeps_reading_and_writing(const CallRun& run) const {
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
  [[nodiscard]] bool is_saturated(const CallRun& run, const CallRun& function) const {
    // Its own pauses alone, as other threads may run the same loop with far less to do.
    const Id loop = run.node == 0 ? 0 : nodes_[run.node].parent;
    const uint64_t elsewhere = own_pauses_.at({run.thread, loop}) - (run.end - run.first);
    const uint64_t elsewhere_in_function =
        own_pauses_.at({run.thread, function.node}) - (function.end - function.first);
    if (4 * elsewhere_in_function > 3 * elsewhere && !is_mostly_waiting(run)) return true;
    return 2 * elsewhere_in_function >= elsewhere && keeps_reading_and_writing(run);
  }

  // Requests that follow each other without a rest look like one, but go through their usual calls again and again.
  [[nodiscard]] bool is_burst_of_usual_work(const CallRun& run) const {
    constexpr uint32_t kManyTurns = 4;
    const CallNode& node = nodes_[run.node];
    if (node.kind != CallNode::Kind::kFunction || run.turns < kManyTurns) return false;
    std::set<Id> callees;
    for (Id pause = run.first; pause < run.end;) {
      const Stay* stay = profile_.stay_at(run.thread, pause);
      pause = stay != nullptr ? stay->end : pause + 1;
      const Id frame = stay != nullptr ? profile_.places().own_frame(recording_.samples[stay->sample].stack) : kNone;
      if (frame != kNone) callees.insert(profile_.places().key(frame, Grain::kFunction));
    }
    uint64_t in_long_runs = 0;
    for (const CallRun& other : runs_)
      in_long_runs += other.node == run.node && span(other) >= kShortestStall ? other.end - other.first : 0;
    return callees.size() > 1 && node.pauses - in_long_runs >= kManyTurns;
  }

  const Profile& profile_;
  const Recording& recording_;
  const Activities& activities_;
  const CallRuns calls_;
  const std::vector<CallNode>& nodes_;
  const std::vector<CallRun>& runs_;
  std::vector<std::vector<const Counters*>> counters_;  // By thread.
  std::map<Id, std::vector<Duration>> long_spans_;      // By the caller's node, longest first.
  std::unordered_map<Id, uint64_t> function_pauses_;
  std::unordered_map<Id, uint64_t> long_pauses_;      // By node, in runs as long as a stall.
  std::map<std::pair<Id, Id>, uint64_t> own_pauses_;  // By thread and node, in runs.
  mutable std::multimap<Id, Id> children_;
};

}  // namespace

std::vector<LongCall> find_long_calls(const Profile& profile, const Activities& activities) {
  return LongCallFinder(profile, activities).find();
}

// A pause that had to wait for the target has a weight that covers the gap after it.
bool follows_missed_pauses(const Recording& recording, Id pause) {
  constexpr double kLongestUsualGap = 12;
  if (pause == 0) return false;
  const Pause& before = recording.pauses()[pause - 1];
  const Pause& after = recording.pauses()[pause];
  return after.time - before.time >
         recording.runs.front().interval * (kLongestUsualGap * std::max(before.weight, after.weight));
}

}  // namespace pausestack::report
