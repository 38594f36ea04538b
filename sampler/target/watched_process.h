#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sampler/target/program.h"
#include "sampler/target/watched_thread.h"

namespace pausestack::sampler {

/// One process, through all its execs, and its threads.
class WatchedProcess {
 public:
  WatchedProcess(pid_t pid, ModuleLoader& loader);

  /// Finds new threads and a new program, and adds the keys of threads that have ended to `gone`.
  /// `pids_were_used` tells whether any thread on the machine has been created since the last call.
  void update(bool pids_were_used, std::vector<uint64_t>& gone);

  /// Takes in a thread's stat from just after a pause. False if the process has exec'd since the update.
  bool observe(WatchedThread& thread, const Stat& stat);
  /// Reads the map again if it may have changed. `must` overrides the limit on how often.
  void refresh_map(pid_t tid, bool must);

  [[nodiscard]] bool has_stale_map() const { return map_is_stale_; }

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool has_exited() const { return has_exited_; }
  /// Null in the middle of an exec, and for a process that we may not read.
  [[nodiscard]] const ProgramImage* image() const { return image_ ? &*image_ : nullptr; }
  [[nodiscard]] bool is_denied() const { return is_denied_; }
  [[nodiscard]] std::map<pid_t, WatchedThread>& threads() { return threads_; }

  /// Our id for the thread that the process knows as `inner_tid`, if it is one of its own.
  std::optional<pid_t> own_thread(pid_t inner_tid);

  /// Forgets the threads that are marked as gone, and adds their keys to `gone`. False if there were none.
  bool drop_gone_threads(std::vector<uint64_t>& gone);

 private:
  void list_threads();
  [[nodiscard]] std::optional<Stat> stat_of(pid_t tid) const;
  [[nodiscard]] bool runs_known_program(pid_t tid) const;
  void check_program(std::vector<uint64_t>& gone);

  pid_t pid_;
  ModuleLoader& loader_;
  FileDescriptor tasks_;  // Stays with this process if its id is reused.
  std::map<pid_t, WatchedThread> threads_;
  std::map<pid_t, pid_t> by_inner_tid_;
  std::optional<ProgramImage> image_;
  std::array<uint64_t, 3> image_id_{};
  bool needs_check_ = true;
  bool has_lost_threads_ = false;
  bool map_is_stale_ = false;
  bool has_exited_ = false;
  bool is_denied_ = false;
  bool leader_has_exited_ = false;
  TimePoint map_read_at_;
};

}  // namespace pausestack::sampler
