// Stretches that are too rare to weigh in the shares, and are the whole of the tail latency.

#include <fmt/format.h>

#include <algorithm>

#include "report/findings/phrases.h"
#include "report/findings/rules.h"
#include "report/findings/stall_text.h"
#include "report/text.h"

namespace pausestack::report {

void find_stalling(const Evidence& evidence, Findings& findings) {
  constexpr Duration kShortestClear = std::chrono::milliseconds(80);
  if (evidence.stalls.empty() || evidence.stalls.front().duration() < kShortestClear) return;
  const Stall& longest = evidence.stalls.front();
  const auto place_of = [&](const Stall& stall) {
    const bool has_place = stall.cause == StallCause::kOwn && stall.call != kNone;
    return std::pair(stall.cause, has_place ? evidence.places.key(stall.call, Grain::kFunction) : kNone);
  };
  std::vector<Id> threads;
  size_t count = 0;
  for (const Stall& stall : evidence.stalls) {
    if (place_of(stall) != place_of(longest)) continue;
    ++count;
    if (std::ranges::count(threads, stall.thread) == 0) threads.push_back(stall.thread);
  }
  const bool is_whole = longest.cause != StallCause::kOwn;
  if (is_whole) threads = evidence.threads_by_process.at(evidence.process_of(longest.thread));

  // In a job that is run to its end, one slow step is a cost like any other.
  const bool is_launch = evidence.recording.runs[evidence.recording.process_of(longest.thread).run].is_launch;
  const bool leads = is_whole || (longest.is_in_main_loop && (!is_launch || evidence.threads_by_process.size() < 4));
  const std::string who = subject_of(evidence, threads).name;
  const std::string_view verb = is_whole ? "stood still" : "stalled";
  std::string text =
      count == 1 ? fmt::format("{} {} for {}", who, verb, stall_length_text(longest))
                 : fmt::format("{} {} {} times, the longest for {}", who, verb, count, stall_length_text(longest));
  text += fmt::format(", {}", stall_doing_text(evidence, longest));
  findings.push_back({FindingKind::kStall,
                      leads ? Rank::kShape : Rank::kAside,
                      5,
                      std::move(text),
                      std::move(threads),
                      {},
                      "--stalls"});
}

}  // namespace pausestack::report
