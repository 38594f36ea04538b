#include "report/analysis/rests.h"

#include <algorithm>
#include <map>
#include <set>

namespace pausestack::report {
namespace {

// A thread waits for work, or polls for it, near the top of its stack.
constexpr size_t kDeepestRest = 3;
constexpr size_t kDeepestPoll = 2;
constexpr size_t kStaysOfHabit = 3;

bool may_be_rest(Activity activity, const Wait* wait) {
  if (activity == Activity::kUnexplained || activity == Activity::kForChild) return true;
  const bool reads_stream = wait != nullptr && !wait->writing && wait->far_end != FarEnd::kServer &&
                            (wait->kind == WaitKind::kPipe || wait->kind == WaitKind::kSocket);
  return activity == Activity::kMidWork && reads_stream;
}

}  // namespace

Rests::Rests(const Profile& profile, const Activities& activities, Id thread) {
  const Places& places = profile.places();
  const std::vector<Stay>& history = profile.history(thread);
  const auto stack_of = [&](size_t i) { return profile.recording().samples[history[i].sample].stack; };
  const auto function_of = [&](size_t i) { return places.key(places.own_frame(stack_of(i)), Grain::kFunction); };
  const auto is_within = [&](size_t i, size_t depth) {
    return places.own_frames(stack_of(i), depth + 1).size() <= depth;
  };

  is_rest_.resize(history.size());
  std::map<Id, std::vector<size_t>> doubtful;  // By function.
  std::set<Id> polls;                          // Stacks.
  bool has_plain_rest = false;
  for (size_t i = 0; i < history.size(); ++i) {
    const Activity activity = activities.of(history[i]);
    if (activity == Activity::kRunning || stack_of(i) == kNone) continue;
    is_rest_[i] = activity == Activity::kForWork || activity == Activity::kInput;
    has_plain_rest |= is_rest_[i];
    const bool repeats_sleep =
        activity == Activity::kSleep && i > 0 && history[i].ran && stack_of(i - 1) == stack_of(i);
    if (repeats_sleep && is_within(i, kDeepestPoll)) polls.insert(stack_of(i));
    // Go's scheduler and other runtimes' threads have no work of their own to be held up in.
    if (activity != Activity::kMidWork && !places.has_own_frame(stack_of(i))) is_rest_[i] = true;
    if (may_be_rest(activity, profile.wait_of(history[i]))) doubtful[function_of(i)].push_back(i);
  }

  const auto habit = std::ranges::max_element(doubtful, {}, [](const auto& entry) { return entry.second.size(); });
  if (habit != doubtful.end() && !has_plain_rest &&
      (habit->second.size() >= kStaysOfHabit || is_within(habit->second.front(), kDeepestRest))) {
    for (const size_t i : habit->second) is_rest_[i] = true;
  }
  for (size_t i = 0; i < history.size(); ++i) {
    if (activities.of(history[i]) == Activity::kSleep && polls.contains(stack_of(i))) is_rest_[i] = true;
    const Wait* wait = profile.wait_of(history[i]);
    is_event_loop_ |= is_rest_[i] && wait != nullptr && wait->kind == WaitKind::kPoll;
  }
}

}  // namespace pausestack::report
