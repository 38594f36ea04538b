#include "sampler/os/stat.h"

#include <fmt/format.h>
#include <sched.h>

#include "sampler/os/fields.h"
#include "sampler/os/kernel_release.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

Duration time_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

std::optional<Stat> parse_stat(std::string_view text) {
  constexpr uint64_t kKernelThreadFlag = 0x00200000;
  constexpr uint64_t kIoWorkerFlag = 0x10;
  constexpr uint64_t kForkedWithoutExecFlag = 0x40;
  static const bool kMarksIoWorkers = marks_io_workers(kernel_release());
  // The name may hold anything, brackets included.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  Stat stat{.name = std::string(text.substr(open + 1, close - open - 1))};
  Fields fields(text.substr(close + 1));
  const std::string_view state = fields.word();
  if (state.empty()) return std::nullopt;
  stat.state = state.front();
  stat.parent = fields.number<pid_t>();
  stat.group = fields.number<pid_t>();
  fields.skip(3);
  const uint64_t flags = fields.number();
  stat.is_kernel_thread = (flags & kKernelThreadFlag) != 0;
  stat.is_io_worker = (flags & kIoWorkerFlag) != 0 && kMarksIoWorkers;
  stat.is_fork = (flags & kForkedWithoutExecFlag) != 0;
  stat.page_faults = fields.number();
  stat.reaped_faults = fields.number();
  stat.major_faults = fields.number();
  stat.page_faults += stat.major_faults;
  fields.skip(1);
  stat.user_ticks = fields.number();
  stat.system_ticks = fields.number();
  fields.skip(3);
  stat.niceness = fields.number<int>();
  stat.threads = fields.number<int>();
  fields.skip(1);
  stat.start_ticks = fields.number<int64_t>();
  fields.skip(3);
  stat.image.code_start = fields.number();
  stat.image.code_end = fields.number();
  stat.image.stack_start = fields.number();
  fields.skip(9);
  stat.exit_signal = fields.number<int>();
  stat.cpu = fields.number<int>();
  fields.skip(1);
  const int policy = fields.number<int>();
  stat.is_real_time = policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
  fields.skip(10);
  stat.exit_status = fields.number<uint32_t>();
  return stat;
}

std::optional<Stat> read_stat(pid_t pid) {
  return parse_stat(read_file(fmt::format("/proc/{0}/task/{0}/stat", pid)).value_or(""));
}

}  // namespace pausestack::sampler
