#pragma once

#include <string>
#include <vector>

#include "sampler/cli/recording_file.h"
#include "sampler/model/clock.h"

namespace pausestack::sampler {

/// Warns before a growing recording fills the disk, or the memory that its report will need.
class RoomGauge {
 public:
  /// False if sampling has to end for there to be a report. It has then added a note.
  bool has_room(const RecordingFile& file, std::vector<std::string>& notes);

 private:
  TimePoint checked_at_ = Clock::now();
  uint64_t checked_size_ = 0;
  std::optional<uint64_t> memory_;
  bool has_warned_of_disk_ = false, has_warned_of_memory_ = false, is_full_ = false;
};

}  // namespace pausestack::sampler
