#pragma once

#include <map>
#include <string>

#include "sampler/model/clock.h"

namespace pausestack::sampler {

/// A reason to save what has been kept. Times count from the start of the run.
struct Incident {
  std::string kind;   ///< A word for a file's name.
  std::string place;  ///< With the kind, it tells a repeat from something new.
  std::string text;
  Duration from{}, to{};  ///< As far as it has been seen.
  Duration due{};         ///< When it had lasted long enough to count.
};

/// Decides which incidents get a capture, so that a long one gets one, and one that keeps coming back gets ever fewer.
class IncidentLog {
 public:
  /// A repeat within `keep` is passed over, and then within twice that, up to an hour.
  explicit IncidentLog(Duration keep) : keep_(keep) {}

  /// Has to be told of an incident for as long as it lasts, and of those at one place in time order.
  bool deserves_capture(const Incident& incident);
  void add_capture(Duration end) { captured_until_ = end; }

 private:
  struct Known {
    Duration last_seen = Duration::min(), quiet_until{}, quiet{};
    bool is_captured = false;
  };

  Duration keep_;
  Duration captured_until_ = Duration::min();
  std::map<std::pair<std::string, std::string>, Known> known_;
};

}  // namespace pausestack::sampler
