#include "sampler/watch/incidents.h"

#include <algorithm>

namespace pausestack::sampler {

bool IncidentLog::deserves_capture(const Incident& incident) {
  constexpr Duration kLongestQuiet = std::chrono::hours(1);
  constexpr size_t kMostKnown = 1000;
  if (known_.size() > kMostKnown)
    known_.erase(std::ranges::min_element(known_, {}, [](const auto& entry) { return entry.second.last_seen; }));
  Known& known = known_[{incident.kind, incident.place}];
  if (incident.to <= known.last_seen) return false;
  if (incident.from > known.last_seen) known.is_captured = false;
  known.last_seen = incident.to;
  known.is_captured |= incident.due <= captured_until_;
  if (known.is_captured || incident.to < known.quiet_until) return false;

  const bool keeps_coming = incident.to < known.quiet_until + known.quiet;
  known.quiet = keeps_coming ? std::min(2 * known.quiet, kLongestQuiet) : keep_;
  known.quiet_until = incident.to + known.quiet;
  known.is_captured = true;
  return true;
}

}  // namespace pausestack::sampler
