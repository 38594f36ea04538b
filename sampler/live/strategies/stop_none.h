#pragma once

#include "sampler/live/strategies/busy_threads.h"
#include "sampler/live/strategies/perf_round.h"
#include "sampler/live/strategies/stop_strategy.h"

namespace pausestack::sampler {

/// `--stop none`: sleepers are read where they lie, and a running thread has what perf gives of it.
class StopNone final : public StopStrategy {
 public:
  explicit StopNone(PerfAccess access) : access_(access), probes_(access) {}

  PauseCost take(Pause& pause) override;
  void forget(std::span<const uint64_t> keys) override;
  [[nodiscard]] std::vector<std::string> closing_notes(bool /*is_real_time*/) const override { return {}; }

 private:
  void request(Capture& capture, PerfRound& round, Pause& pause);

  PerfAccess access_;
  PerfProbes probes_;
  CopyTime copy_time_;
  BusyThreads busy_;
};

}  // namespace pausestack::sampler
