#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "report/recording/recording.h"

namespace pausestack::report {

/// What the segments of one run have in common. Each has a header and tables of its own, so that the oldest can be
/// dropped; those that follow each other in a file are read as one run.
class SegmentChain {
 public:
  /// `name` is empty for a run that is not in segments. `start` is when segment `number` began.
  SegmentChain(std::string name, uint64_t number, Duration start)
      : name_(std::move(name)), number_(number), start_(start) {}

  /// Takes in the segment if it is the next of this run.
  bool extend(const std::string& name, uint64_t number);

  /// When the first segment that was read began. The recording counts its times from then.
  [[nodiscard]] Duration start() const { return start_; }

  /// The id that an earlier segment gave the process or thread with this key, or else `fresh`.
  Id process_id(std::optional<uint64_t> key, Id fresh) { return id_of(processes_, key, fresh); }
  Id thread_id(std::optional<uint64_t> key, Id fresh) { return id_of(threads_, key, fresh); }

  /// A segment's first pause lists every thread. This turns it into what differs from the pause before.
  void reduce_to_changes(const Recording& recording, PauseChanges& pause);

 private:
  Id id_of(std::map<uint64_t, Id>& ids, std::optional<uint64_t> key, Id fresh) const;

  std::string name_;
  uint64_t number_;
  Duration start_;
  std::map<uint64_t, Id> processes_, threads_;
  std::set<Id> listed_;  // The threads of the pauses since the last segment began.
  bool is_at_joint_ = false;
};

}  // namespace pausestack::report
