#include "sampler/watch/probes.h"

#include <fmt/format.h>

#include <ctime>
#include <utility>

#include "report/text.h"

namespace pausestack::sampler {

std::optional<Incident> CpuProbe::poll(Duration now, std::span<const int> pids) {
  const Duration elapsed = now - read_at_;
  if (!used_.empty() && elapsed < std::chrono::seconds(1)) return std::nullopt;
  const std::map<int, Duration> before = std::exchange(used_, {});
  Duration used{};
  for (const int pid : pids) {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) continue;
    used_[pid] = std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
    if (before.contains(pid)) used += used_[pid] - before.at(pid);
  }
  const Duration from = std::exchange(read_at_, now);
  const double cores = before.empty() ? 0 : std::chrono::duration<double>(used) / elapsed;
  if (cores <= most_cores_) {
    high_since_.reset();
    return std::nullopt;
  }
  high_since_ = high_since_.value_or(from);
  return Incident{"cpu", "", fmt::format("{:.0f}% of a core in use", 100 * cores), *high_since_, now, now};
}

std::optional<Incident> CheckProbe::poll(Duration now) {
  if (!running_ && now >= next_) {
    started_ = now;
    running_.emplace(command_, std::vector<std::string>(), true);
  }
  const std::optional<int> status = running_ ? running_->status() : std::nullopt;
  if (!running_ || (!status && now - started_ < patience_)) return std::nullopt;
  running_.reset();
  next_ = now + gap_;
  if (status == 0) {
    failing_since_.reset();
    return std::nullopt;
  }
  failing_since_ = failing_since_.value_or(started_);
  const std::string text = status ? fmt::format("a check that failed with status {}", *status)
                                  : "a check that took over " + report::duration_text(patience_);
  return Incident{"check", "", text, *failing_since_, now, now};
}

}  // namespace pausestack::sampler
