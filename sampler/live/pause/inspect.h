#pragma once

#include "sampler/live/pause/capture.h"

namespace pausestack::sampler {

/// Finds out from /proc, without waking it, whether a thread is asleep, and if so copies its stack where it lies.
///
/// Returns one of kKeepSample, kRecordSleep, kRecordWoken, kRecordWorker, kForget, and those for which `is_running`
/// holds. For the first four, `capture` has been filled in.
ThreadAction inspect(Capture& capture, const LockLayouts& layouts, CopyBudget& budget, TimePoint now);

}  // namespace pausestack::sampler
