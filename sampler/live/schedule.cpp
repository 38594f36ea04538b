#include "sampler/live/schedule.h"

#include <algorithm>
#include <cmath>

namespace pausestack::sampler {

Schedule::Schedule(TimePoint start, Duration mean_gap, uint64_t seed)
    : next_(start), mean_gap_(mean_gap), random_(seed) {
  advance();
}

// Not std::exponential_distribution, whose values for a seed differ between libraries.
void Schedule::advance() {
  const double uniform = std::ldexp(static_cast<double>(random_() >> 11U), -53);
  next_ += Duration(1 + std::llround(-std::log1p(-uniform) * static_cast<double>(mean_gap_.count())));
}

uint64_t Schedule::pass(TimePoint time) {
  constexpr int64_t kTooManyToDraw = 10'000;
  uint64_t count = 0;
  if (const int64_t gaps = (time - next_) / mean_gap_; gaps > kTooManyToDraw) {
    count = gaps;
    next_ = time;
  }
  for (; next_ <= time; advance()) ++count;
  return count;
}

double Governor::Budget::spend(Duration cost, Duration elapsed) {
  constexpr double kAllowance = 100e6;  // Of wall time, in nanoseconds, by which the budget may be overdrawn.
  constexpr double kMemory = 32;
  const double needed = static_cast<double>(cost.count()) / share_;
  mean_cost_ += (needed - mean_cost_) / (mean_cost_ == 0 ? 1 : kMemory);
  debt_ = std::clamp(debt_ + needed - static_cast<double>(elapsed.count()), 0.0, 4 * kAllowance);
  return debt_ > kAllowance ? mean_cost_ * (0.75 + debt_ / (4 * kAllowance)) : 0;
}

Duration Governor::update(Duration lost, Duration busy, Duration elapsed) {
  const double gap = std::max(target_.spend(lost, elapsed), sampler_.spend(busy, elapsed));
  return std::max(asked_gap_, Duration(std::llround(gap)));
}

}  // namespace pausestack::sampler
