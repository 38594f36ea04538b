#pragma once

#include <cstdint>
#include <optional>

#include "sampler/model/clock.h"

namespace pausestack::sampler {

/// A share that may be off by more gets a warning.
inline constexpr double kErrorThatMatters = 0.03;

/// When to pause, and when to finish.
struct Plan {
  Duration interval = std::chrono::milliseconds(10);
  Duration delay{};
  std::optional<Duration> duration;
  std::optional<uint64_t> pauses;
  bool is_dump = false;  ///< The first pause comes at once, and only it and the last check idle threads.
  uint64_t seed = 0;
  double most_held = 0.10;
  bool follows = false;  ///< Also sample the processes that the target waits for.
  /// If the target hardly runs, sample those processes and its descendants, but only for the findings.
  bool looks_further = false;
};

}  // namespace pausestack::sampler
