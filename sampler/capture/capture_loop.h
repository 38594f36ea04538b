#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "sampler/capture/capture_queue.h"
#include "sampler/capture/capturer.h"
#include "sampler/capture/schedule.h"
#include "sampler/capture/spare_cores.h"

namespace pausestack::sampler {

/// When to pause, and when to finish.
struct Plan {
  Duration interval = std::chrono::milliseconds(10);
  Duration delay{};
  std::optional<Duration> duration;
  std::optional<uint64_t> pauses;
  uint64_t least_pauses = 0;  ///< Taken even if `duration` is over.
  bool is_dump = false;       ///< The first pause comes at once, and only it and the last look at idle threads.
  uint64_t seed = 0;
  double most_held = 0.10;
  bool follows = false;  ///< Also sample the processes that the target waits for.
};

struct LoopSummary {
  Duration duration{};
  uint64_t missed = 0, late = 0;
  bool target_exited = false;
  std::vector<std::string> notes;
};

/// Takes pauses on schedule, on a thread that does nothing else.
class CaptureLoop {
 public:
  CaptureLoop(const TargetSpec& target, const unwind::DebugSearch& search, const CaptureOptions& options,
              const Plan& plan, CaptureQueue& queue);

  /// Returns when the plan is fulfilled, the target has exited or `stop` was called.
  LoopSummary run();

  // The rest may be called from any thread.
  void stop();
  /// While it is owned, no thread of the target is held. Not owned if a pause does not end in time.
  std::unique_lock<std::timed_mutex> between_pauses(Duration patience);
  /// For other threads of ours to join.
  SpareCores& spare_cores() { return spare_cores_; }
  [[nodiscard]] uint64_t pauses() const { return pauses_; }
  [[nodiscard]] std::optional<Duration> elapsed() const;

 private:
  bool sleep_until(TimePoint time);
  bool wait_for_next_instant();
  bool is_plan_fulfilled();
  bool add_followed(bool wait);
  void announce_likely_modules();
  void take_pause(Tracer& tracer);
  void trace_until_spent();
  void add_notes();

  ProcessSet processes_;
  Capturer capturer_;
  Plan plan_;
  bool is_launched_;
  CaptureQueue& queue_;
  FileDescriptor stop_event_, exit_event_;
  std::timed_mutex pause_mutex_;
  std::atomic<bool> is_idleness_wanted_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<uint64_t> pauses_ = 0;
  std::atomic<TimePoint> start_{};

  std::optional<Schedule> schedule_;
  Governor governor_;
  SpareCores spare_cores_;
  Duration gap_;
  TimePoint last_pause_;
  uint64_t owed_ = 0;       // Instants that fell while idle threads were being checked, to be taken at once.
  uint64_t overslept_ = 0;  // Instants that were late, or were lost to a late one.
  uint64_t slowed_ = 0, busy_pauses_ = 0;
  bool is_real_time_ = false;
  bool is_done_ = false;
  LoopSummary summary_;
};

}  // namespace pausestack::sampler
