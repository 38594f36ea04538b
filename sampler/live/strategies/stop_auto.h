#pragma once

#include <unordered_map>

#include "sampler/live/strategies/busy_threads.h"
#include "sampler/live/strategies/call_damage.h"
#include "sampler/live/strategies/deep_stacks.h"
#include "sampler/live/strategies/perf_round.h"
#include "sampler/live/strategies/stop_risk.h"
#include "sampler/live/strategies/stop_strategy.h"

namespace pausestack::sampler {

/// `--stop auto` where perf events are allowed: no thread is interrupted while it is in the kernel.
///
/// perf samples the running threads. If it may see the kernel, none is ever stopped. If not, a thread whose stack is
/// too deep for a sample is stopped just after it was seen in user code.
class StopAuto final : public StopStrategy {
 public:
  explicit StopAuto(PerfAccess access) : access_(access), probes_(access) {}

  void prepare(LiveThread& thread) override;
  PauseCost take(Pause& pause) override;
  void forget(std::span<const uint64_t> keys) override;
  [[nodiscard]] std::vector<std::string> closing_notes(bool is_real_time) const override;

 private:
  Duration patience_for(const Capture& capture, const PerfRound& round);
  void request(Capture& capture, PerfRound& round);
  void complete_stacks(Pause& pause);
  PauseCost stop_if_safe(Pause& pause);

  PerfAccess access_;
  PerfProbes probes_;
  CopyTime copy_time_;
  DeepStacks deep_stacks_;
  BusyThreads busy_;
  std::vector<Capture*> to_stop_;                          // In this pause: those for which perf will not do.
  std::unordered_map<uint64_t, double> kernel_allowance_;  // By key: how many more samples may be put in the kernel.
  StopRisk risk_;
  CallDamage damage_;
  int refusal_ = 0;  // Why a thread could get no probe.
  bool has_hidden_samples_ = false;
};

}  // namespace pausestack::sampler
