#include "sampler/live/strategies/stop_strategy.h"

#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "sampler/live/strategies/stop_all.h"
#include "sampler/live/strategies/stop_none.h"
#include "sampler/live/strategies/stop_running.h"

namespace pausestack::sampler {

std::unique_ptr<StopStrategy> make_strategy(StopMode mode) {
  if (mode == StopMode::kRunning) return std::make_unique<StopRunning>();
  if (mode == StopMode::kAll) return std::make_unique<StopAll>();
  if (!PerfProbe::open(gettid())) throw std::runtime_error(explain_perf_refusal(errno));
  return std::make_unique<StopNone>();
}

}  // namespace pausestack::sampler
