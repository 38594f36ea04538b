#pragma once

#include <string>
#include <vector>

#include "sampler/model/clock.h"

namespace pausestack::sampler {

/// A process is sampled only once it has been set up, so the start of each is unseen. That matters if lives are short.
class LateStarts {
 public:
  /// A pause that stands for `time` has sampled so many `processes`, and `fresh` of them first, after `delay`.
  void add_pause(Duration time, size_t processes, size_t fresh, Duration delay);
  void add_notes(std::vector<std::string>& notes) const;

 private:
  size_t starts_ = 0;
  Duration unseen_{};
  Duration lives_{};  // Of all processes but the first.
};

}  // namespace pausestack::sampler
