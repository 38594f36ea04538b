#include "sampler/live/late_starts.h"

#include <fmt/format.h>

#include "report/text.h"

namespace pausestack::sampler {

void LateStarts::add_pause(Duration time, size_t processes, size_t fresh, Duration delay) {
  starts_ += fresh;
  unseen_ += delay * static_cast<int64_t>(fresh);
  if (processes > 1) lives_ += time * static_cast<int64_t>(processes - 1);
}

void LateStarts::add_notes(std::vector<std::string>& notes) const {
  constexpr size_t kManyStarts = 20;
  constexpr double kErrorThatMatters = 0.03;
  if (starts_ < kManyStarts || unseen_ <= lives_ * kErrorThatMatters) return;
  notes.push_back(fmt::format(
      "The shares may be off, with what a process does first too low: many are short-lived, and about the first {} of "
      "each went unseen.",
      report::duration_text(unseen_ / static_cast<int64_t>(starts_))));
}

}  // namespace pausestack::sampler
