#include "report/time/long_call_test.h"

#include <algorithm>
#include <cmath>

namespace pausestack::report {
namespace {

constexpr Duration kShortestInEventLoop = std::chrono::milliseconds(100);  // Where little is known of what is usual.
constexpr int kTimesUsual = 4;
constexpr uint64_t kRunsToKnowUsual = 10;  // One in so many may be longer than what is usual.
constexpr double kChanceOfFalseStall = 1e-3;
constexpr double kSurpriseOfLongRun = 5;

// Minus the logarithm of the chance that `length` pauses in a row find a call which `hits` of `others` have found. Its
// share is known only from those, which may be few. So each of the run's adds to it in turn.
double surprise_of_streak(double length, double hits, double others) {
  return std::lgamma(others + 2 + length) - std::lgamma(others + 2) - std::lgamma(hits + 1 + length) +
         std::lgamma(hits + 1);
}

}  // namespace

LongCallTest::LongCallTest(const CallRuns& calls) : calls_(calls) {
  std::vector<const Run*> long_runs;
  for (const Run& run : calls.runs()) {
    if (run.node == 0 || run.has_idle_wait || surprise(run, {}) < kSurpriseOfLongRun) continue;
    long_runs.push_back(&run);
    long_spans_[calls.nodes()[run.node].parent].push_back(calls.span(run));
  }
  for (auto& [node, spans] : long_spans_) std::ranges::sort(spans, std::greater());
  find_runs_beyond_chance(std::move(long_runs));
}

// A stall in one call makes the caller's other calls seem rarer than they are, and a chance run of theirs less likely.
// So the longest runs are judged first, and left out of the shares by which the other calls are judged.
void LongCallTest::find_runs_beyond_chance(std::vector<const Run*> runs) {
  std::ranges::stable_sort(runs, std::greater(), [](const Run* run) { return run->end - run->first; });
  // Pauses in the runs found so far, by thread and node. kNone stands for all threads.
  std::map<std::pair<Id, Id>, uint64_t> in_node;
  std::map<std::pair<Id, Id>, uint64_t> in_callees;
  for (const Run* run : runs) {
    const Id caller = calls_.nodes()[run->node].parent;
    const auto in_other_calls = [&](Id thread) { return in_callees[{thread, caller}] - in_node[{thread, run->node}]; };
    if (surprise(*run, {in_other_calls(kNone), in_other_calls(run->thread)}) < needed_surprise(*run)) continue;
    beyond_chance_.insert(run);
    for (const Id thread : {kNone, run->thread}) {
      in_node[{thread, run->node}] += run->end - run->first;
      in_callees[{thread, caller}] += run->end - run->first;
    }
  }
}

double LongCallTest::needed_surprise(const Run& run) const {
  const Node& caller = calls_.nodes()[calls_.nodes()[run.node].parent];
  return std::log(static_cast<double>(caller.pauses) / kChanceOfFalseStall);
}

// If calls were short, each pause would find this one by its share of the time. This is minus the logarithm of the
// chance that so many in a row would. A wait in which the thread has not run is certain to be one call.
double LongCallTest::surprise(const Run& run, LeftOut left_out) const {
  const Node& node = calls_.nodes()[run.node];
  if (node.kind == Node::Kind::kWait) return INFINITY;
  const double length = run.end - run.first;
  const auto surprise_among = [length](uint64_t part, uint64_t whole) {
    return surprise_of_streak(length, static_cast<double>(part) - length, static_cast<double>(whole) - length);
  };
  const double among_all = surprise_among(node.pauses, calls_.nodes()[node.parent].pauses - left_out.all);
  // One thread may be far busier than the others that run the same code.
  const uint64_t own_whole = calls_.own_pauses(run.thread, node.parent);
  const uint64_t own_part = calls_.own_pauses(run.thread, run.node);
  if (own_whole / 2 >= run.end - run.first)
    return std::min(among_all, surprise_among(own_part, own_whole - left_out.own));
  // Too little else was seen of this one. Threads with other jobs share the outer frames, so go by those with this job.
  const CallRuns::Visits visits = calls_.visits(run.node);
  const bool is_job_of_others = visits.pauses >= 2 * own_part;
  return is_job_of_others ? std::min(among_all, surprise_among(visits.pauses, visits.callers_pauses)) : among_all;
}

// The same for the chance that the pauses which found the caller elsewhere would leave so long a gap somewhere.
double LongCallTest::surprise_of_gap(const Run& run) const {
  const auto all = static_cast<double>(calls_.nodes()[calls_.nodes()[run.node].parent].pauses);
  const double others = all - static_cast<double>(calls_.nodes()[run.node].pauses);
  return others == 0 ? 0 : -others * std::log1p(-(run.end - run.first) / all) - std::log1p(others);
}

// In a burst of requests, some pauses in a row fall on their largest step by chance.
bool LongCallTest::is_chance_in_burst(const Run& run) const {
  constexpr double kSurpriseOfBurst = 3;
  const double needed = needed_surprise(run);
  const Node& node = calls_.nodes()[run.node];
  const Node& caller = calls_.nodes()[node.parent];
  if (!calls_.caller_idles(run) || calls_.is_mostly_waiting(run)) return false;
  const double usual =
      std::max(static_cast<double>(node.pauses - node.idle_pauses) - static_cast<double>(node.long_pauses), 0.0);
  const double work =
      static_cast<double>(caller.pauses - caller.idle_pauses - (node.pauses - node.idle_pauses)) + usual;
  const double busy_share = (work + 1) / (work + static_cast<double>(caller.idle_pauses) + 2);
  const bool is_in_burst = -std::log(busy_share) * calls_.work_around(run) >= kSurpriseOfBurst;
  // The run may be all that the pauses saw of one.
  const bool has_bursts = -std::log(busy_share) * calls_.longest_burst(run.thread) >= needed;
  if (!is_in_burst && !has_bursts) return false;
  // A call that is seldom seen otherwise gets no benefit of the doubt, or an idle server could have no stall.
  const double length = run.end - run.first;
  if (usual < kRunsToKnowUsual) return -std::log((usual + 1) / (work + 2)) * length < needed;
  return surprise_of_streak(length, usual, work) < needed;
}

bool LongCallTest::is_far_longer_than_usual(const Run& run) const {
  const Id caller = calls_.nodes()[run.node].parent;
  const std::vector<Duration>& spans = long_spans_.at(caller);
  const uint64_t count = calls_.nodes()[caller].child_runs;
  if (count < kRunsToKnowUsual && !(calls_.nodes()[caller].has_event_loop && calls_.span(run) >= kShortestInEventLoop))
    return false;
  const size_t rank = std::max<size_t>(count / kRunsToKnowUsual, 1);
  return rank >= spans.size() || calls_.span(run) >= kTimesUsual * spans[rank];
}

// A stall that fills most of the recording leaves few pauses to show what is usual. It is enough that they all lie
// outside it.
bool LongCallTest::has_left_event_loop(const Run& run) const {
  return calls_.nodes()[calls_.nodes()[run.node].parent].has_event_loop &&
         calls_.span(run) >= 5 * kShortestInEventLoop && surprise(run, {}) >= kSurpriseOfLongRun &&
         surprise_of_gap(run) >= -std::log(kChanceOfFalseStall);
}

bool LongCallTest::is_one_long_call(const Run& run) const {
  const bool is_one_stretch = beyond_chance_.contains(&run) || has_left_event_loop(run);
  return is_one_stretch && !is_chance_in_burst(run) && is_far_longer_than_usual(run);
}

}  // namespace pausestack::report
