#include "sampler/live/late_starts.h"

#include <fmt/format.h>

#include "report/text.h"
#include "sampler/live/plan.h"

namespace pausestack::sampler {

void LateStarts::add_pause(Duration time, size_t processes, size_t fresh, Duration delay) {
  starts_ += fresh;
  pauses_since_start_ = fresh > 0 ? 0 : pauses_since_start_ + 1;
  unseen_ += delay * static_cast<int64_t>(fresh);
  if (processes > 1) lives_ += time * static_cast<int64_t>(processes - 1);
}

std::optional<Duration> LateStarts::lead() const {
  constexpr size_t kRecentPauses = 20;
  constexpr Duration kLongestLead = std::chrono::milliseconds(2);
  if (starts_ == 0 || pauses_since_start_ >= kRecentPauses) return std::nullopt;
  return std::min(unseen_ / static_cast<int64_t>(starts_), kLongestLead);
}

void LateStarts::add_notes(std::vector<std::string>& notes) const {
  constexpr size_t kManyStarts = 20;
  if (starts_ < kManyStarts || unseen_ <= lives_ * kErrorThatMatters) return;
  notes.push_back(fmt::format(
      "The shares may be off, with what a process does first too low: many are short-lived, and about the first {} of "
      "each went unseen.",
      report::duration_text(unseen_ / static_cast<int64_t>(starts_))));
}

}  // namespace pausestack::sampler
