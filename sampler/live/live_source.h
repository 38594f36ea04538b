#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "sampler/live/host/live_host.h"
#include "sampler/live/late_starts.h"
#include "sampler/live/pacer.h"
#include "sampler/live/spare_cores.h"
#include "sampler/live/starvation_guard.h"
#include "sampler/live/strategies/stop_strategy.h"
#include "sampler/live/target/process_set.h"
#include "sampler/model/sample_source.h"

namespace pausestack::sampler {

struct LiveOptions {
  TargetSpec target;
  Plan plan;
  StopMode stop = StopMode::kAuto;
  CaptureOptions capture;
};

/// Takes pauses of live processes on schedule, on a thread that does nothing else.
class LiveSource final : public SampleSource {
 public:
  /// Throws std::runtime_error if the kernel does not allow the stop mode.
  LiveSource(const LiveOptions& options, const LockLayouts& layouts);

  /// Returns when the plan is fulfilled, the target has exited or `stop` was called.
  SourceSummary run(SnapshotSink& sink) override;
  HostView& host() override { return host_; }

  // The rest may be called from any thread.
  void stop();
  /// Another mean gap than the plan's, from the next pause on.
  void set_interval(Duration interval) { interval_ = interval; }
  /// While it is owned, no thread of the target is held. Not owned if a pause has made no headway for so long.
  std::unique_lock<std::timed_mutex> between_pauses(Duration patience);
  /// For other threads of ours to join.
  SpareCores& spare_cores() { return spare_cores_; }
  [[nodiscard]] uint64_t pauses() const { return pauses_; }
  [[nodiscard]] std::optional<Duration> elapsed() const;

 private:
  struct Preparation {
    Duration time{};
    Duration overrun{};  // The part of it that came after the pause was due.
  };

  [[nodiscard]] bool is_over() const { return is_stopping_ || has_target_exited_; }
  void sleep_until(TimePoint time);
  [[nodiscard]] bool has_all_pauses() const;
  [[nodiscard]] bool is_time_up(const Pacer& pacer) const;
  [[nodiscard]] bool hardly_runs() const;
  void follow_awaited(SnapshotSink& sink);
  void look_further(const std::vector<Awaited>& awaited);
  void lengthen_if_undecided();
  void stop_if_plan_is_fulfilled(const Pacer& pacer, SnapshotSink& sink);
  void announce_processes(SnapshotSink& sink);
  Preparation prepare_pause(TimePoint due);
  Snapshot take_pause(Tracer& tracer, Pacer& pacer, TimePoint instant, Duration preparation);
  void trace(Pacer& pacer, SnapshotSink& sink);
  [[nodiscard]] SourceSummary summarize(const Pacer& pacer) const;

  LiveOptions options_;
  const LockLayouts& layouts_;
  ProcessSet processes_;
  std::unique_ptr<StopStrategy> strategy_;
  LiveHost host_;
  Notes notes_;
  SpareCores spare_cores_;
  PausePriority priority_;  // Of the thread that traces.
  std::optional<StarvationGuard> starvation_guard_;

  FileDescriptor stop_event_, exit_event_;
  std::timed_mutex pause_mutex_;
  std::atomic<pid_t> pausing_thread_ = 0;  // The last to have that mutex for a pause.
  std::atomic<bool> is_break_wanted_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<Duration> interval_;
  std::atomic<uint64_t> pauses_ = 0;
  std::atomic<TimePoint> start_{};

  uint64_t least_pauses_ = 0;      // Taken even if the plan is fulfilled.
  uint64_t busy_pauses_ = 0;       // Those that found a thread running, in a process that was asked for.
  uint64_t advancing_pauses_ = 0;  // Those of them that read a new stack of one.
  std::vector<Awaited> awaited_;   // Not yet looked at, as the target is busy.
  ReadingSchedule child_checks_;
  LateStarts late_starts_;
  std::optional<TimePoint> planned_end_;  // When the plan was fulfilled, if it was.
  bool has_seen_lock_wait_ = false;
  bool is_at_start_ = true;
  bool has_target_exited_ = false;
};

}  // namespace pausestack::sampler
