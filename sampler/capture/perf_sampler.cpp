#include "sampler/capture/perf_sampler.h"

#include <algorithm>
#include <thread>

namespace pausestack::sampler {

using namespace std::chrono_literals;

std::optional<std::string> PerfSampler::request(Look& look) {
  const uint64_t key = look.thread->key();
  if (!probes_.contains(key)) {
    std::unique_ptr<PerfProbe> probe = PerfProbe::open(look.thread->tid());
    if (!probe && errno == ENOMEM) {
      // Locked memory is scarce, so the buffers of threads that are not running now make way.
      std::erase_if(probes_, [&](const auto& entry) {
        return std::ranges::none_of(pending_, [&](const auto& asked) { return asked.second == entry.second.get(); });
      });
      probe = PerfProbe::open(look.thread->tid());
    }
    if (!probe && errno == ESRCH) return std::nullopt;
    if (!probe) {
      look.snapshot.failure = report::End::kNoAnswer;
      return explain_perf_refusal(errno) + ".";
    }
    probes_[key] = std::move(probe);
  }
  PerfProbe& probe = *probes_[key];
  probe.arm();
  pending_.emplace_back(&look, &probe);
  if (probe.sees_kernel()) return std::nullopt;
  return "Time in system calls reads too low: kernel.perf_event_paranoid lets --stop none see only user code. Set it "
         "to 1, or use sudo.";
}

// A thread may go to sleep before its sample is taken, or be waiting for a processor.
void PerfSampler::collect() {
  const TimePoint start = Clock::now();
  while (!pending_.empty()) {
    const Duration waited = Clock::now() - start;
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 30us, 1ms));
    std::erase_if(pending_, [&](const auto& asked) {
      auto& [look, probe] = asked;
      if (probe->take(look->snapshot.registers, look->snapshot.stack)) return true;
      const bool is_running = read_if_asleep(*look) == Sight::kRunning;
      if (is_running && waited < 500ms) return false;
      if (is_running) look->snapshot.failure = report::End::kNoAnswer;
      probe->disarm();
      return true;
    });
  }
}

void PerfSampler::forget(const std::vector<uint64_t>& keys) {
  for (const uint64_t key : keys) probes_.erase(key);
}

}  // namespace pausestack::sampler
