#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "sampler/capture/snapshot.h"

namespace pausestack::sampler {

/// Carries pauses from the thread that takes them to the one that records them. The first never waits for the second.
class CaptureQueue {
 public:
  void push(PauseCapture capture);
  /// Whether so many bytes are waiting that pauses have to be skipped.
  [[nodiscard]] bool is_full();
  void close();

  /// Waits a little while, so that a wake-up serves many pauses. False once it is closed and all is taken.
  bool take(std::vector<PauseCapture>& batch);

  /// The recorder names processes to follow, and the capturer collects them.
  void follow(pid_t pid);
  /// With `wait`, only after every pause so far has been recorded.
  std::vector<pid_t> take_followed(bool wait);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<PauseCapture> waiting_;
  std::vector<pid_t> followed_;
  size_t bytes_ = 0;
  uint64_t pushes_ = 0;
  bool is_recording_ = false;
  bool is_closed_ = false;
};

}  // namespace pausestack::sampler
