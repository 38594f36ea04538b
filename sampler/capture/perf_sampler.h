#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sampler/capture/look.h"
#include "sampler/capture/perf_probe.h"

namespace pausestack::sampler {

/// Samples running threads for `--stop none`.
class PerfSampler {
 public:
  /// Starts on a thread that was just seen running. Returns what the user should know, if anything.
  std::optional<std::string> request(Look& look);
  /// Fills in the looks that were requested.
  void collect();
  void forget(const std::vector<uint64_t>& keys);

 private:
  std::map<uint64_t, std::unique_ptr<PerfProbe>> probes_;
  std::vector<std::pair<Look*, PerfProbe*>> pending_;
};

}  // namespace pausestack::sampler
