#include "sampler/record/snapshot_queue.h"

#include <utility>

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kUrgentPushes = 2;  // These start the loading of symbols.
constexpr size_t kWakingBytes = 4 << 20;

}  // namespace

void SnapshotQueue::push(Snapshot snapshot) {
  size_t bytes = sizeof snapshot;
  for (const ThreadSnapshot& thread : snapshot.threads) bytes += sizeof thread + thread.copied_bytes();
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(snapshot));
  bytes_ += bytes;
  ++pushes_;
  if (pushes_ <= kUrgentPushes || bytes_ > kWakingBytes || is_awaited_) changed_.notify_all();
}

bool SnapshotQueue::is_full() {
  const std::lock_guard lock(mutex_);
  return bytes_ + taken_bytes_ > most_bytes_;
}

void SnapshotQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

bool SnapshotQueue::take(std::vector<Snapshot>& batch) {
  batch.clear();
  std::unique_lock lock(mutex_);
  is_recording_ = false;
  taken_bytes_ = 0;
  changed_.notify_all();
  if (!is_closed_ && bytes_ <= kWakingBytes && !is_sparse_ && (waiting_.empty() || pushes_ > kUrgentPushes))
    changed_.wait_for(lock, 20ms);
  // At a low rate, looking again and again would cost more than a wake-up for each pause.
  const TimePoint start = Clock::now();
  is_awaited_ = true;
  changed_.wait(lock, [this] { return !waiting_.empty() || is_closed_; });
  is_awaited_ = false;
  is_sparse_ = Clock::now() - start > 20ms;
  std::swap(batch, waiting_);
  taken_bytes_ = std::exchange(bytes_, 0);
  is_recording_ = !batch.empty();
  return is_recording_ || !is_closed_;
}

void SnapshotQueue::add_awaited(Awaited awaited) {
  const std::lock_guard lock(mutex_);
  awaited_.push_back(awaited);
}

std::vector<Awaited> SnapshotQueue::take_awaited() {
  const std::lock_guard lock(mutex_);
  return std::exchange(awaited_, {});
}

void SnapshotQueue::catch_up() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, 30s, [this] { return waiting_.empty() && !is_recording_; });
}

}  // namespace pausestack::sampler
