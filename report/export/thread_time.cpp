#include "report/export/thread_time.h"

#include <algorithm>
#include <cmath>

namespace pausestack::report {

std::vector<Stretch> stretches_of(const Profile& profile, const Group& group) {
  std::vector<bool> is_chosen(profile.recording().samples.size());
  for (const Stay& stay : group.stays) is_chosen[stay.sample] = true;
  std::vector<Stretch> stretches;
  for (const Id thread : group.threads) {
    for (const Stay& stay : profile.history(thread)) stretches.push_back({stay, is_chosen[stay.sample]});
  }
  return stretches;
}

TimeScale::TimeScale(const Profile& profile) {
  // A recording of one pause may have no duration. The floor keeps whole microseconds fine enough for shares.
  constexpr double kLeastGapNs = 10'000;
  double weight = 0;
  for (const Id pause : profile.pauses()) weight += profile.weight(pause, pause + 1);
  gap_ns_ = std::max(kLeastGapNs, weight > 0 ? static_cast<double>(profile.duration().count()) / weight : 0);
}

int64_t TimeScale::nanoseconds(double weight) const {
  constexpr double kMost = 9e18;
  return std::llround(std::min(kMost, weight * gap_ns_));
}

}  // namespace pausestack::report
