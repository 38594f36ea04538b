#pragma once

#include <pthread.h>
#include <sched.h>

#include <mutex>
#include <set>
#include <vector>

namespace pausestack::sampler {

/// Keeps our threads off the processors that the target is running on, as long as we may use any other.
///
/// Left to the kernel, a real-time thread wakes wherever it last ran, whatever is running there. And a thread that we
/// have just let go waits for milliseconds if one of ours has taken its processor meanwhile.
class SpareCores {
 public:
  /// Chooses among the processors that the calling thread may use.
  SpareCores();

  /// Moves every member off `busy`. Costs no system call if they are off already.
  void avoid(const std::set<int>& busy);

  /// Makes the calling thread a member for as long as it lives. Threads that it starts stay where they start.
  class Membership {
   public:
    explicit Membership(SpareCores& cores);
    Membership(const Membership&) = delete;
    Membership& operator=(const Membership&) = delete;
    ~Membership();

   private:
    SpareCores& cores_;
  };

 private:
  std::mutex mutex_;
  cpu_set_t allowed_{}, chosen_{};
  std::vector<pthread_t> members_;
};

}  // namespace pausestack::sampler
