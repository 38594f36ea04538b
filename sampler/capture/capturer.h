#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "sampler/capture/core_hold.h"
#include "sampler/capture/look.h"
#include "sampler/capture/perf_sampler.h"
#include "sampler/target/process_set.h"

namespace pausestack::sampler {

enum class StopMode { kRunning, kAll, kNone };

struct CaptureOptions {
  StopMode stop = StopMode::kRunning;
  bool use_libunwind = false;
  bool with_arguments = false;
};

/// What a pause cost.
struct PauseTiming {
  TimePoint hold_start, hold_end;  ///< From the first stop asked for to the last release. Equal if there was none.
  Duration held{};                 ///< The longest that one thread was stopped.
  Duration lost{};           ///< The same, with the time that its core was held and that it needs to get going again.
  bool shared_core = false;  ///< A running thread was waiting for our processor all along.
  std::set<int> busy_cpus;   ///< Where the running threads were.
};

/// Takes pauses: looks at every thread, stops those that are running, and copies.
class Capturer {
 public:
  Capturer(ProcessSet& processes, const CaptureOptions& options) : processes_(processes), options_(options) {}

  /// Without `checks_idle`, threads that have been idle are taken to be so still; the next full pause tells.
  PauseCapture capture(Tracer& tracer, bool checks_idle, PauseTiming& timing);

  /// Says what the pauses so far did to the target or the numbers, if anything.
  [[nodiscard]] std::vector<std::string> closing_notes(bool is_real_time) const;

 private:
  using Member = std::pair<WatchedProcess*, WatchedThread*>;
  /// Threads that moved lately: those last seen asleep or running, and those that often make system calls.
  struct Active {
    std::vector<Member> sleeping, running, calling;
  };

  Active pass_over_idle_threads(bool checks_idle, Pause& pause);
  void look_at_active_threads(const Active& active, Pause& pause);
  void look_with_cores_held(std::vector<Member> members, Pause& pause);
  Sight look_with_care(Look& look, Pause& pause);
  void look_at(const Member& member, Pause& pause);
  void stop(Look& look, Pause& pause);
  void read_lock_owners();
  void read_stopped(const StoppedThread& thread);
  void release_if_overdue(Pause& pause);
  void release_stopped(Pause& pause, Duration patience);
  void wait_for_stragglers(Pause& pause);
  void judge_stop(Look& look);
  void finish(PauseCapture& capture, std::set<int>& busy_cpus);
  void note(std::string text);

  ProcessSet& processes_;
  CaptureOptions options_;
  CoreHold cores_;
  PerfSampler perf_;
  std::deque<Look> looks_;
  TimePoint holding_since_;
  Duration cores_held_{};
  bool shares_core_ = false;
  bool has_lock_owners_ = false;
  int ways_to_give_ = 0;
  bool is_first_pause_ = true;
  std::set<std::string> said_;
  std::vector<std::string> notes_;
  uint64_t short_transfers_ = 0;
  std::string first_short_transfer_;
  uint64_t core_holds_ = 0, failed_core_holds_ = 0;
};

}  // namespace pausestack::sampler
