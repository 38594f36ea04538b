#pragma once

#include <cstdint>

namespace pausestack::sampler {

/// Tells whether stops find a thread in a system call more often than once in a hundred.
class CallFrequency {
 public:
  void add_stop(bool found_in_call) {
    if (found_in_call && !is_high()) level_ += kStopsPerCall;
    if (level_ > 0) --level_;
  }
  [[nodiscard]] bool is_high() const { return level_ > kStopsPerCall; }

 private:
  static constexpr uint32_t kStopsPerCall = 100;

  uint32_t level_ = 0;  // A leaky bucket: a call adds a hundred, and every stop takes one.
};

/// The share of about the last 64 pauses that found a thread running.
class RunningShare {
 public:
  void add_pause(bool was_running) { share_ += ((was_running ? 1.0F : 0.0F) - share_) / kPauses; }
  [[nodiscard]] float value() const { return share_; }

 private:
  static constexpr float kPauses = 64;

  float share_ = 0;
};

}  // namespace pausestack::sampler
