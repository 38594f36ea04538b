#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "sampler/live/pause/capture.h"

namespace pausestack::sampler {

/// How one thread's recent time on a processor divides between its own code and the kernel.
class KernelShare {
 public:
  /// Takes the thread's totals so far, in ticks.
  void update(uint64_t user, uint64_t system);
  /// Nothing if it has not run for a tick yet.
  [[nodiscard]] std::optional<double> value() const { return share_; }

 private:
  uint64_t user_ = 0, system_ = 0;
  std::optional<double> share_;
  double weight_ = 0;  // In ticks.
};

/// How long to leave a thread alone after a stop has found it in a call.
class BackOff {
 public:
  enum class Find { kUserCode, kFinishedCall, kRestartedCall, kDamagedCall };

  void add_stop(Find find, TimePoint now);
  [[nodiscard]] bool allows_stop(TimePoint now) const { return now >= until_; }

 private:
  TimePoint until_;
  int calls_in_a_row_ = 0, damaged_calls_ = 0;
};

/// Decides, where perf cannot tell, whether a running thread is probably in user code, where a stop does no harm.
class StopRisk {
 public:
  /// Of the thread's recent time on a processor. Nothing if it has not run for a tick yet.
  std::optional<double> kernel_share(const Capture& capture);
  bool allows_stop(const Capture& capture, TimePoint now);
  void add_stop(const Capture& capture, bool has_damaged_call, TimePoint now);
  void forget(std::span<const uint64_t> keys);

  [[nodiscard]] bool has_been_asked() const { return has_been_asked_; }
  [[nodiscard]] uint64_t stops() const { return stops_; }
  /// What may still happen to the target, and how often it may have.
  [[nodiscard]] std::string describe() const;

 private:
  struct History {
    KernelShare kernel_share;
    BackOff back_off;
    bool has_slept = false;
  };

  std::unordered_map<uint64_t, History> threads_;  // By key.
  uint64_t stops_ = 0, stops_in_calls_ = 0;
  bool has_been_asked_ = false;
};

}  // namespace pausestack::sampler
