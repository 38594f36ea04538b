#pragma once

#include <map>
#include <memory>
#include <span>

#include "sampler/live/pause/pause.h"
#include "sampler/live/strategies/perf_event.h"
#include "sampler/live/strategies/preemption.h"
#include "sampler/live/strategies/stop_risk.h"

namespace pausestack::sampler {

/// Copies, without a stop, the stacks that a perf sample cannot hold: deep ones, and Python's.
///
/// A thread that is off its core has a stack that keeps still, and perf notes its registers at each context switch. So
/// the thread is preempted, which to a system call is no signal, and copied where it lies. That needs perf to see the
/// kernel.
class DeepStacks {
 public:
  /// Whether a sample of the thread has lately been too small. Which way a thread is sampled must not depend on where
  /// it is now, or its deep places would get too few samples.
  [[nodiscard]] bool is_watched(const LiveThread& thread) const { return watches_.contains(thread.key()); }
  /// Ends the watches that have long found no deep stack.
  void count_pause();
  /// False on failure, with the reason in errno.
  bool watch(const LiveThread& thread);

  /// Preempts the watched threads at one instant and inspects each. Returns those that are running and were not copied.
  std::vector<Capture*> sample(std::span<Capture* const> captures, Pause& pause);
  /// Tries for a while to replace a sample that is too small.
  void retake(Capture& capture, Pause& pause);

  /// The longest that threads were preempted since the last call.
  Duration take_time() { return std::exchange(longest_, {}); }
  void forget(std::span<const uint64_t> keys);

 private:
  struct Watch {
    std::unique_ptr<PerfEvent> switches;
    int pauses_left;
    KernelShare kernel_share;
    int running_in_a_row = 0;
    Duration last_copy{};  // How long that took, also if it came to nothing.
  };

  void preempt(std::span<Capture* const> captures);
  bool copy_if_off_core(Capture& capture, Pause& pause);

  std::map<uint64_t, Watch> watches_;  // By key.
  Preemption preemption_;
  Duration longest_{};
};

}  // namespace pausestack::sampler
