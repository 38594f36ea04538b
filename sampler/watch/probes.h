#pragma once

#include <map>
#include <optional>
#include <span>

#include "sampler/os/subprocess.h"
#include "sampler/watch/incidents.h"

namespace pausestack::sampler {

// The triggers that do not come from samples. Each is polled with the time since the run began.

/// How many cores some processes keep busy.
class CpuProbe {
 public:
  explicit CpuProbe(double most_cores) : most_cores_(most_cores) {}

  std::optional<Incident> poll(Duration now, std::span<const int> pids);

 private:
  double most_cores_;
  Duration read_at_{};
  std::map<int, Duration> used_;
  std::optional<Duration> high_since_;
};

/// A command of the user's that succeeds quickly for as long as all is well.
class CheckProbe {
 public:
  CheckProbe(std::string command, Duration gap, Duration patience)
      : command_(std::move(command)), gap_(gap), patience_(patience) {}

  std::optional<Incident> poll(Duration now);
  /// Whether the first of some failures may be under way.
  [[nodiscard]] bool is_getting_slow(Duration now) const {
    return running_ && !failing_since_ && now - started_ > patience_ / 2;
  }

 private:
  std::string command_;
  Duration gap_, patience_;
  Duration started_{}, next_{};
  std::optional<Subprocess> running_;
  std::optional<Duration> failing_since_;
};

}  // namespace pausestack::sampler
