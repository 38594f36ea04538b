#include "sampler/target/watched_thread.h"

#include <fmt/format.h>

#include <atomic>

#include "sampler/os/fields.h"

namespace pausestack::sampler {
namespace {

std::atomic<uint64_t> next_key = 0;

uint64_t runs_in(std::string_view schedstat) {
  Fields fields(schedstat);
  fields.skip(2);  // The time on a processor can stay the same over a short run; the count cannot.
  return fields.number();
}

}  // namespace

WatchedThread::WatchedThread(const FileDescriptor& tasks, pid_t tid)
    : tid_(tid),
      key_(next_key++),
      schedstat_(tasks, fmt::format("{}/schedstat", tid)),
      syscall_(tasks, fmt::format("{}/syscall", tid)),
      stat_(tasks, fmt::format("{}/stat", tid)),
      status_(tasks, fmt::format("{}/status", tid)) {}

std::optional<uint64_t> WatchedThread::run_count() {
  static const bool kHasSchedstat = runs_in(read_file("/proc/thread-self/schedstat").value_or("")) > 0;
  if (kHasSchedstat) {
    const std::optional<std::string_view> text = schedstat_.read();
    return text ? std::optional(runs_in(*text)) : std::nullopt;
  }
  // A switch is counted when the thread leaves the processor, so a thread that is on one must not look unchanged.
  const std::optional<std::string_view> text = status_.read();
  if (!text) return std::nullopt;
  if (value_of(*text, "State").starts_with('R')) return ~next_key++;
  const Status status = parse_status(*text);
  return status.voluntary_switches + status.involuntary_switches;
}

std::optional<Status> WatchedThread::read_status() {
  const std::optional<std::string_view> text = status_.read();
  return text ? std::optional(parse_status(*text)) : std::nullopt;
}

void WatchedThread::close_spare_files() {
  syscall_.close();
  stat_.close();
}

}  // namespace pausestack::sampler
