#pragma once

#include <vector>

#include "report/analysis/activity.h"

namespace pausestack::report {

/// Tells the waits in which one thread may just have nothing to do. It errs that way, as a pause in the work that comes
/// must not look like a stall.
class Rests {
 public:
  Rests(const Profile& profile, const Activities& activities, Id thread);

  /// `index` is into the thread's history.
  [[nodiscard]] bool has(size_t index) const { return is_rest_[index]; }
  [[nodiscard]] bool is_event_loop() const { return is_event_loop_; }

 private:
  std::vector<bool> is_rest_;
  bool is_event_loop_ = false;
};

}  // namespace pausestack::report
