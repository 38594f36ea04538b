#pragma once

#include <string>
#include <vector>

#include "sampler/model/clock.h"
#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// A process that a sampled one waits for.
struct Awaited {
  pid_t pid = 0;
  bool is_child = false;
};

/// Takes a source's snapshots.
class SnapshotSink {
 public:
  virtual ~SnapshotSink() = default;

  virtual void push(Snapshot snapshot) = 0;
  /// Whether it is so far behind that pauses have to be skipped.
  virtual bool is_full() { return false; }
  /// The processes that it has found the target waiting for, since the last call.
  virtual std::vector<Awaited> take_awaited() { return {}; }
  /// Returns once it has dealt with every snapshot so far.
  virtual void catch_up() {}
};

struct SourceSummary {
  Duration duration{};
  uint64_t missed = 0, late = 0;
  bool target_exited = false;
  std::vector<std::string> notes;
  bool is_cut_short = false;  ///< The target is not to be read any more.
};

/// A live process, or a core file.
class SampleSource {
 public:
  virtual ~SampleSource() = default;

  /// Returns when it has given `sink` all the snapshots that there will be.
  virtual SourceSummary run(SnapshotSink& sink) = 0;
  /// For the thread that resolves the snapshots.
  virtual HostView& host() = 0;
};

}  // namespace pausestack::sampler
