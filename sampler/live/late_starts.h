#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sampler/model/clock.h"

namespace pausestack::sampler {

/// A process is sampled only once it has been set up, so the start of each is unseen. That matters if lives are short.
class LateStarts {
 public:
  /// A pause that stands for `time` has sampled so many `processes`, and `fresh` of them first, after `delay`.
  void add_pause(Duration time, size_t processes, size_t fresh, Duration delay);
  /// How long before the next pause new processes had best be set up. Nothing if none has come of late.
  ///
  /// Set up in the pause, each would be sampled that much later in its life than the instant that was drawn. Set up
  /// ahead, that is so only of those that have begun since.
  [[nodiscard]] std::optional<Duration> lead() const;
  void add_notes(std::vector<std::string>& notes) const;

 private:
  size_t starts_ = 0;
  size_t pauses_since_start_ = 0;
  Duration unseen_{};
  Duration lives_{};  // Of all processes but the first.
};

}  // namespace pausestack::sampler
