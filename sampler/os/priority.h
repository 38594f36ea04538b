#pragma once

namespace pausestack::sampler {

/// Has the calling thread get its processor when its timer fires, or else it would wait until the target sleeps, and
/// see too much sleep. True if it now runs in real time, where the higher `rank` goes first. Otherwise it has asked
/// for a short slice, which any user may from Linux 6.12 on, and mostly preempts.
bool raise_priority(int rank);

/// Keeps the calling thread from preempting others when it wakes.
void lower_priority();

}  // namespace pausestack::sampler
