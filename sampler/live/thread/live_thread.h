#pragma once

#include <memory>
#include <optional>

#include "sampler/copy/wait_copy.h"
#include "sampler/live/thread/thread_probe.h"
#include "sampler/live/thread/thread_state.h"

namespace pausestack::sampler {

/// One thread from pause to pause. Its state changes only through `observe`.
class LiveThread {
 public:
  LiveThread(pid_t tid, std::unique_ptr<ThreadProbe> probe, bool was_there_at_start);

  [[nodiscard]] pid_t tid() const { return tid_; }
  /// Unlike the tid, never used again.
  [[nodiscard]] uint64_t key() const { return key_; }
  [[nodiscard]] ThreadProbe& probe() { return *probe_; }

  [[nodiscard]] const ThreadState& state() const { return state_; }
  [[nodiscard]] bool is_new() const { return std::holds_alternative<thread_state::New>(state_); }
  [[nodiscard]] bool is_gone() const { return std::holds_alternative<thread_state::Gone>(state_); }
  /// Whether the last pause found that it had run, or has yet to see it.
  [[nodiscard]] bool has_just_run() const;
  ThreadAction observe(const Observation& observation);

  /// Whether the next pause takes it to be where it was, without a look.
  [[nodiscard]] bool is_passed_over() const { return is_passed_over_; }
  void set_passed_over(bool is_passed_over) { is_passed_over_ = is_passed_over; }

  /// What came with its last sample.
  struct LastSample {
    Stat stat;
    size_t stack_size = 0;
    std::optional<CopiedWait> lock_wait;  ///< If its sleep `waits_for_lock`.
  };
  [[nodiscard]] const LastSample& last_sample() const { return last_sample_; }
  void set_last_sample(LastSample sample) {
    last_sample_ = std::move(sample);
    last_cpu_ = last_sample_.stat.cpu;
  }

  /// The last call that it was seen asleep in, of those that a stop would make fail.
  [[nodiscard]] const WaitPoint& usual_wait() const { return usual_wait_; }
  void set_usual_wait(const WaitPoint& point) { usual_wait_ = point; }

  [[nodiscard]] ReadingSchedule& counter_schedule() { return counter_schedule_; }

  /// Where it was last seen to run; -1 if unknown.
  [[nodiscard]] int last_cpu() const { return last_cpu_; }
  void set_last_cpu(int cpu) { last_cpu_ = cpu; }

 private:
  pid_t tid_;
  uint64_t key_;
  std::unique_ptr<ThreadProbe> probe_;
  ThreadState state_;
  bool is_passed_over_ = false;
  LastSample last_sample_;
  WaitPoint usual_wait_;
  ReadingSchedule counter_schedule_;
  int last_cpu_ = -1;
};

}  // namespace pausestack::sampler
