#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pausestack::sampler {

/// /proc/PID/task/TID/stat.
struct Stat {
  std::string name;
  char state = '?';
  pid_t parent = 0;
  bool is_kernel_thread = false;
  uint64_t page_faults = 0;
  int threads = 0;
  int64_t start_ticks = 0;  ///< Since boot.
  /// The bounds of the program's code and the start of its stack. An exec changes them; they are 0 in the middle of
  /// one, and after exit.
  std::array<uint64_t, 3> image{};
  int exit_signal = -1;  ///< For its parent.
  int cpu = -1;          ///< Where it last ran.

  [[nodiscard]] bool has_exited() const { return state == 'Z' || state == 'X'; }
};

/// Whether the thread has exited, or is so far gone that it has no stat.
inline bool is_dead(const std::optional<Stat>& stat) { return !stat || stat->has_exited(); }

std::optional<Stat> parse_stat(std::string_view text);
/// Of the main thread alone, which unlike /proc/PID/stat takes no time for each other thread.
std::optional<Stat> read_stat(pid_t pid);

}  // namespace pausestack::sampler
