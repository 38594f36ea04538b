#pragma once

namespace pausestack::sampler {

/// How surely a thread gets its processor at the instant when its timer fires.
enum class Priority {
  kOrdinary,    ///< It waits until the target sleeps, and so sees too much sleep.
  kShortSlice,  ///< It mostly preempts. Any user may have this, from Linux 6.12.
  kRealTime,
};

/// Gives the calling thread the best that it may have. Of real-time threads, the higher `rank` goes first.
Priority raise_priority(int rank);

/// Keeps the calling thread from preempting others when it wakes.
void lower_priority();

}  // namespace pausestack::sampler
