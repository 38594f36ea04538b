#pragma once

#include <chrono>
#include <ctime>

namespace pausestack::sampler {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = std::chrono::nanoseconds;

/// A negative duration becomes zero.
inline timespec to_timespec(Duration duration) {
  const int64_t ns = duration.count() > 0 ? duration.count() : 0;
  return {ns / 1'000'000'000, ns % 1'000'000'000};
}

/// Spaces out a costly look-up so that it takes about a twentieth of the time at most.
class RateLimit {
 public:
  explicit RateLimit(Duration least_gap = {}) : least_gap_(least_gap) {}

  [[nodiscard]] bool allows() const { return Clock::now() >= next_; }

  template <typename Work>
  void run(Work work) {
    const TimePoint start = Clock::now();
    work();
    const TimePoint end = Clock::now();
    next_ = end + std::max(least_gap_, 20 * (end - start));
  }

 private:
  Duration least_gap_;
  TimePoint next_{};
};

}  // namespace pausestack::sampler
