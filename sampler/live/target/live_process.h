#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sampler/live/pause/process_probe.h"
#include "sampler/live/target/dormant_threads.h"
#include "sampler/live/target/live_process_view.h"
#include "sampler/live/thread/live_thread.h"
#include "sampler/os/descriptor_budget.h"

namespace pausestack::sampler {

/// One process, through all its execs, and its threads.
class LiveProcess final : public ProcessProbe {
 public:
  LiveProcess(pid_t pid, LiveBinaries& binaries);

  struct Update {
    bool pids_were_used = true;  ///< Some thread on the machine has been created since the last update.
    bool is_at_start = false;    ///< No pause has been taken yet.
    int64_t start_ticks = 0;     ///< When sampling began, as a stat file has such times.
  };
  /// Finds new threads and a new program, and adds the keys of threads that have ended to `gone`.
  void update(const Update& update, std::vector<uint64_t>& gone);
  /// Forgets the threads that a pause has found gone, and adds their keys to `gone`. False if there were none.
  bool drop_gone_threads(std::vector<uint64_t>& gone);

  /// If not, it cannot be sampled.
  [[nodiscard]] bool has_descriptors() const { return static_cast<bool>(descriptors_); }
  /// Until its first update.
  [[nodiscard]] bool is_new() const { return is_new_; }
  [[nodiscard]] bool has_exited() const { return has_exited_; }
  [[nodiscard]] bool is_denied() const { return is_denied_; }
  [[nodiscard]] std::map<pid_t, LiveThread>& threads() { return threads_; }

  /// Null in the middle of an exec, and for a process that we may not read.
  [[nodiscard]] const std::shared_ptr<const ProcessView>& view() const override { return view_; }
  [[nodiscard]] size_t thread_count() const override { return threads_.size(); }
  std::optional<pid_t> own_thread(pid_t inner_tid) override;
  pid_t inner_tid(pid_t tid) override;
  [[nodiscard]] bool is_about_to_trace(pid_t tid) const override;
  [[nodiscard]] std::optional<std::string> describe_tracer(pid_t tracer) const override;
  ViewCheck check_view(pid_t tid, const Stat& before, const std::optional<Stat>& now,
                       std::optional<uint64_t> pc) override;

  void pass_over_dormant_threads() { dormant_.plan_pause(threads_); }

 private:
  void list_threads();
  [[nodiscard]] bool thread_count_differs() const;
  [[nodiscard]] std::optional<Stat> stat_of(pid_t tid) const;
  [[nodiscard]] bool runs_known_program(pid_t tid) const;
  void check_program(std::vector<uint64_t>& gone);
  void take_in_program(pid_t tid, const Stat& stat, std::vector<uint64_t>& gone);
  void refresh_map(pid_t tid);
  [[nodiscard]] const LiveProcessView& live_view() const { return static_cast<const LiveProcessView&>(*view_); }
  std::optional<pid_t> translate_inner_tid(pid_t inner_tid);

  pid_t pid_;
  LiveBinaries& binaries_;
  DormantThreads dormant_{pid_};
  DescriptorClaim descriptors_{3};  // Its task directory, its memory and its root.
  FileDescriptor tasks_;            // Stays with this process if its id is reused.
  std::map<pid_t, LiveThread> threads_;
  std::map<pid_t, pid_t> inner_tids_, outer_tids_;  // Each by the other.
  std::shared_ptr<const ProcessView> view_;
  Stat::Image image_;
  bool is_at_start_ = false;
  bool is_new_ = true;
  bool program_needs_check_ = true;
  bool has_lost_threads_ = false;
  bool map_is_stale_ = false;
  bool has_exited_ = false;
  bool is_denied_ = false;
  bool leader_has_exited_ = false;
  TimePoint map_read_at_;
  RateLimit map_reads_;
};

}  // namespace pausestack::sampler
