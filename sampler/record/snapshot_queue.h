#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "sampler/model/sample_source.h"

namespace pausestack::sampler {

/// Carries pauses from the thread that takes them to the one that records them. The first never waits for the second.
class SnapshotQueue final : public SnapshotSink {
 public:
  /// It is full while the snapshots that wait or are being recorded have more than `most_bytes`.
  explicit SnapshotQueue(size_t most_bytes) : most_bytes_(most_bytes) {}

  void push(Snapshot snapshot) override;
  bool is_full() override;
  std::vector<Awaited> take_awaited() override;
  void catch_up() override;
  void close();

  /// Waits a little while, so that a wake-up serves many pauses. False once it is closed and all is taken.
  bool take(std::vector<Snapshot>& batch);
  void add_awaited(Awaited awaited);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Snapshot> waiting_;
  std::vector<Awaited> awaited_;
  size_t most_bytes_;
  size_t bytes_ = 0, taken_bytes_ = 0;
  uint64_t pushes_ = 0;
  bool is_recording_ = false;
  bool is_awaited_ = false, is_sparse_ = false;
  bool is_closed_ = false;
};

}  // namespace pausestack::sampler
