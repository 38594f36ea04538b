#pragma once

#include <string>
#include <vector>

#include "sampler/live/pause/capture.h"

namespace pausestack::sampler {

/// Whether the stop found the thread on its way out of a call that will not be made again.
bool has_returned_from_call(Capture& capture);

/// Counts the reads and writes that a stop has made return early, with part of their bytes. That cannot be undone.
class ShortTransfers {
 public:
  void check(Capture& capture);
  void add_note(std::vector<std::string>& notes) const;

 private:
  uint64_t count_ = 0;
  std::string first_;
};

}  // namespace pausestack::sampler
