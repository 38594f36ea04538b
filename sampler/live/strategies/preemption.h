#pragma once

#include <map>
#include <memory>
#include <random>

#include "sampler/model/clock.h"

namespace pausestack::sampler {

/// Takes processors away from the threads on them, each at a tick of its own timer.
///
/// A stop sent from another processor is noticed at the end of the next system call, if that comes before the
/// interrupt does. So a thread that makes a call every few microseconds is found in one far too often. A thread that
/// a timer has preempted is wherever it truly was, and stays there until the stop has been sent.
class Preemption {
 public:
  using Cores = std::map<int, bool>;  ///< Processors, and whether each is busy.
  enum class When {
    kAtOnce,     ///< Saves each processor a wake-up, but is only for threads that hardly make calls.
    kSoon,       ///< In about 150 us.
    kOutOfStep,  ///< In up to 630 us, for threads that work and sleep by turns.
  };

  Preemption();
  ~Preemption();

  /// Takes the processors, but for the caller's own, all at one instant a little later, and returns then. False if a
  /// busy one could not be taken in time. An idle one is taken in case its thread wakes first, and waited for if that
  /// is likely.
  bool take(const Cores& cores, When when, Duration extra_time = {});
  /// They are also given back after a fraction of a millisecond and `extra_time`, whatever the caller does.
  void give_back();

 private:
  class Helper;

  std::map<int, std::unique_ptr<Helper>> helpers_;
  std::minstd_rand random_;
};

}  // namespace pausestack::sampler
