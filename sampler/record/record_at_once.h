#pragma once

#include <string>

#include "sampler/record/recorder.h"

namespace pausestack::sampler {

/// A whole recording, in memory and as the text of its file.
struct Recorded {
  report::Recording recording;
  std::string text;
};

/// Records, on the calling thread, a source that does not mind being kept waiting.
Recorded record_at_once(SampleSource& source, report::Run run, const RecorderOptions& options);

}  // namespace pausestack::sampler
