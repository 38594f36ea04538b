#pragma once

#include <set>

#include "sampler/live/pause/pause.h"

namespace pausestack::sampler {

/// The last step of a pause, once every thread runs again. It gathers the evidence that would not keep until the
/// snapshot is resolved: each thread's name and state, what its call's arguments and descriptors lead to, which thread
/// has its lock, and the files of new code.
///
/// It moves the captures that show something new into `snapshot`, and returns the processors of the running threads.
std::set<int> gather_evidence(Pause& pause, Snapshot& snapshot);

}  // namespace pausestack::sampler
