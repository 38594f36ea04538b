#pragma once

#include <vector>

#include "report/recording/recording.h"
#include "sampler/watch/incidents.h"

namespace pausestack::sampler {

/// What the latest samples show.
struct Sighting {
  std::vector<Incident> incidents;  ///< Deadlocks, and stalls that are long enough, in time order.
  bool is_stall_under_way = false;  ///< One has begun that may become so.
  std::vector<int> pids;            ///< Of the processes that were asked for, and are alive.
};

/// The recording's times count from `start` into the run.
Sighting look_for_incidents(const report::Recording& recording, Duration start, Duration least_stall);

}  // namespace pausestack::sampler
