#pragma once

#include <sys/types.h>

#include <optional>

#include "sampler/os/clock.h"
#include "sampler/os/proc_file.h"
#include "sampler/os/stat.h"
#include "sampler/os/status.h"
#include "sampler/os/system_call.h"
#include "sampler/waits/futex.h"

namespace pausestack::sampler {

/// One thread's files in /proc, and what the pauses so far have shown of it.
class WatchedThread {
 public:
  /// `tasks` is the process's task directory, and must outlive the thread.
  WatchedThread(const FileDescriptor& tasks, pid_t tid);

  [[nodiscard]] pid_t tid() const { return tid_; }
  /// Unlike the tid, never used again.
  [[nodiscard]] uint64_t key() const { return key_; }

  /// Changes whenever the thread is given a processor. Nothing once it is gone.
  std::optional<uint64_t> run_count();
  /// The text of its syscall file, valid until the next read of any. Nothing on failure, with the reason in errno.
  std::optional<std::string_view> read_syscall() { return syscall_.read(!is_new); }
  std::optional<Stat> read_stat() { return parse_stat(stat_.read(!is_new).value_or("")); }
  char read_state() { return read_stat().value_or(Stat()).state; }
  std::optional<Status> read_status();
  /// Gives up the descriptors that a thread needs only while it keeps moving. A new thread does not keep them either.
  void close_spare_files();

  bool is_new = true;
  bool is_gone = false;
  bool was_running = false;
  bool has_run = false;
  uint32_t idle_pauses = 0;
  std::optional<uint64_t> asleep_at;       ///< The run count at which its last sample, taken asleep, still holds.
  std::optional<FutexWait> futex;          ///< What it was then waiting on.
  std::optional<TimePoint> fragile_since;  ///< When it was found in a call whose timeout a stop could start afresh.
  Stat stat;
  pid_t inner_tid = 0;
  size_t stack_size = 0;
  uint32_t doubt = 0;  ///< Rises when a plain stop finds it in a system call, and falls with every stop.
  float busy = 0;      ///< The share of recent pauses that found it running.

  /// Where `--stop all` last found it asleep.
  struct DisturbedSleep {
    BlockedState place;
    uint64_t switches;
  };
  std::optional<DisturbedSleep> disturbed_sleep;

 private:
  pid_t tid_;
  uint64_t key_;
  ProcFile schedstat_, syscall_, stat_, status_;
};

}  // namespace pausestack::sampler
