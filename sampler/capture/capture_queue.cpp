#include "sampler/capture/capture_queue.h"

#include <utility>

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostBytes = 512 << 20;
constexpr uint64_t kUrgentPushes = 2;  // These start the loading of symbols.
constexpr size_t kWakingBytes = 4 << 20;

}  // namespace

void CaptureQueue::push(PauseCapture capture) {
  size_t bytes = sizeof capture;
  for (const ThreadSnapshot& thread : capture.threads) bytes += sizeof thread + thread.stack.size();
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(capture));
  bytes_ += bytes;
  if (++pushes_ <= kUrgentPushes || bytes_ > kWakingBytes) changed_.notify_all();
}

bool CaptureQueue::is_full() {
  const std::lock_guard lock(mutex_);
  return bytes_ > kMostBytes;
}

void CaptureQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

bool CaptureQueue::take(std::vector<PauseCapture>& batch) {
  batch.clear();
  std::unique_lock lock(mutex_);
  is_recording_ = false;
  changed_.notify_all();
  if (!is_closed_ && bytes_ <= kWakingBytes && (waiting_.empty() || pushes_ > kUrgentPushes))
    changed_.wait_for(lock, 20ms);
  std::swap(batch, waiting_);
  bytes_ = 0;
  is_recording_ = !batch.empty();
  return is_recording_ || !is_closed_;
}

void CaptureQueue::follow(pid_t pid) {
  const std::lock_guard lock(mutex_);
  followed_.push_back(pid);
}

std::vector<pid_t> CaptureQueue::take_followed(bool wait) {
  std::unique_lock lock(mutex_);
  if (wait) changed_.wait_for(lock, 30s, [this] { return waiting_.empty() && !is_recording_; });
  return std::exchange(followed_, {});
}

}  // namespace pausestack::sampler
