#pragma once

#include <map>
#include <memory>

#include "sampler/live/strategies/perf_probe.h"
#include "sampler/live/strategies/stop_strategy.h"

namespace pausestack::sampler {

/// `--stop none`: sleepers are read where they lie, and perf samples the running threads.
class StopNone final : public StopStrategy {
 public:
  PauseCost take(Pause& pause) override;
  void forget(std::span<const uint64_t> keys) override;
  [[nodiscard]] std::vector<std::string> closing_notes(bool /*is_real_time*/) const override { return {}; }

 private:
  struct Request {
    Capture* capture;
    PerfProbe* probe;
  };

  void sample(const Member& member, Pause& pause);
  PerfProbe* probe_for(const LiveThread& thread);
  void collect(Pause& pause);

  std::map<uint64_t, std::unique_ptr<PerfProbe>> probes_;  // By key.
  std::vector<Request> pending_;
};

}  // namespace pausestack::sampler
