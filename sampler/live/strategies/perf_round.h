#pragma once

#include <algorithm>
#include <vector>

#include "sampler/live/pause/stop_group.h"
#include "sampler/live/strategies/perf_probe.h"

namespace pausestack::sampler {

/// How long it has lately taken to inspect and copy a sleeper, which differs much between machines.
class CopyTime {
 public:
  void add(Duration time);
  [[nodiscard]] Duration usual() const { return usual_; }

 private:
  Duration usual_ = std::chrono::microseconds(15);
};

/// The perf samples that one pause waits for.
class PerfRound {
 public:
  PerfRound(Pause& pause, PerfAccess access, CopyTime& copy_time);

  /// The thread need not have been inspected: if it turns out to be asleep, it is read where it lies.
  ///
  /// Where perf may not see the kernel, a sample waits until the thread is back in user code. One that has run for
  /// `patience` without a sample is taken to be in the kernel, and gets no stack.
  void request(Capture& capture, PerfProbe& probe, Duration patience = Duration::max());
  /// How long a thread runs until the timer's second tick.
  [[nodiscard]] Duration second_tick() const { return 2 * delay_; }
  /// Fills in every capture that was requested, and reads the locks' owners as soon as most are.
  PauseCost collect();

 private:
  struct Request {
    Capture* capture;
    PerfProbe* probe;
    Duration patience;
    TimePoint due;
    std::optional<python::Stack> python;  // As it was just before.
  };

  /// False if there is nothing yet.
  [[nodiscard]] bool take_sample(const Request& request) const;
  bool take_sample_or_sleep(const Request& request);
  bool settle(const Request& request, bool is_last_try);
  void spin_until(TimePoint time) const;
  void settle_sleepers();
  void settle_all(bool is_last_try);
  void take_samples_until(TimePoint time);
  void hurry_queued();

  Pause& pause_;
  PerfAccess access_;
  CopyTime& copy_time_;
  Duration delay_;  // From a request to its sample.
  std::vector<Request> pending_;
  Duration request_cost_{};  // The most that any thread has lost to its request.
};

}  // namespace pausestack::sampler
