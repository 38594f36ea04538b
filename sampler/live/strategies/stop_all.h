#pragma once

#include <unordered_map>

#include "sampler/live/strategies/call_damage.h"
#include "sampler/live/strategies/stop_strategy.h"

namespace pausestack::sampler {

/// `--stop all`: every thread is stopped at once, as by a debugger, so that all its registers are known.
class StopAll final : public StopStrategy {
 public:
  PauseCost take(Pause& pause) override;
  void forget(std::span<const uint64_t> keys) override;
  [[nodiscard]] std::vector<std::string> closing_notes(bool is_real_time) const override;

 private:
  /// Where a stop last woke a thread, and its count of voluntary switches then.
  struct DisturbedSleep {
    WaitPoint point;
    uint64_t switches;
  };

  void tell_sleep_from_work(Capture& capture, uint64_t switches, const LockLayouts& layouts);

  std::unordered_map<uint64_t, DisturbedSleep> disturbed_;  // By key.
  CallDamage damage_;
};

}  // namespace pausestack::sampler
