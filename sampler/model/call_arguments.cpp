#include "sampler/model/call_arguments.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <ctime>

namespace pausestack::sampler {
namespace {

constexpr uint64_t kMaxPolled = 1024;
constexpr size_t kMostPathBytes = 512;

MemoryRange poll_entries(const SystemCall& call) {
  return {call.arguments[0], std::min(call.arguments[1], kMaxPolled) * sizeof(pollfd)};
}

size_t select_bits(const SystemCall& call) { return std::clamp<int>(call.integer(0), 0, kMaxPolled); }

std::vector<MemoryRange> select_sets(const SystemCall& call) {
  std::vector<MemoryRange> sets;
  for (const uint64_t set : std::span(call.arguments).subspan(1, 3)) {
    if (set != 0) sets.push_back({set, (select_bits(call) + 7) / 8});
  }
  return sets;
}

std::vector<int> descriptors_of_poll(const SystemCall& call, const unwind::Memory& memory) {
  const MemoryRange range = poll_entries(call);
  const unwind::Buffer entries = memory.read_buffer(range.address, range.size);
  std::vector<int> fds;
  for (size_t offset = 0; const auto entry = unwind::load<pollfd>(entries.bytes(), offset); offset += sizeof(pollfd)) {
    if (entry->fd >= 0) fds.push_back(entry->fd);
  }
  return fds;
}

std::vector<int> descriptors_of_select(const SystemCall& call, const unwind::Memory& memory) {
  std::vector<int> fds;
  for (const MemoryRange& set : select_sets(call)) {
    const unwind::Buffer bits = memory.read_buffer(set.address, set.size);
    for (size_t fd = 0; fd < std::min(select_bits(call), 8 * bits.size()); ++fd) {
      const bool is_set = ((bits.bytes()[fd / 8] >> (fd % 8)) & 1) != 0;
      if (is_set && std::ranges::count(fds, fd) == 0) fds.push_back(static_cast<int>(fd));
    }
  }
  return fds;
}

}  // namespace

bool is_write(const SystemCall& call) {
  return call.is_any(
      {"write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "sendfile"});
}

bool locks_record(const SystemCall& call) {
  return call.name == "fcntl" && (call.integer(1) == F_SETLKW || call.integer(1) == F_OFD_SETLKW);
}

bool is_sleep(const SystemCall& call) { return call.is_any({"nanosleep", "clock_nanosleep"}); }

bool is_poll_or_select(const SystemCall& call) { return call.is_any({"poll", "ppoll", "select", "pselect6"}); }

std::optional<int> descriptor_of(const SystemCall& call) {
  const bool has_one =
      is_write(call) || locks_record(call) ||
      call.is_any({"flock",    "read",       "readv",           "pread64",         "preadv",          "preadv2",
                   "recvfrom", "recvmsg",    "recvmmsg",        "accept",          "accept4",         "connect",
                   "fsync",    "fdatasync",  "syncfs",          "sync_file_range", "ftruncate",       "fallocate",
                   "ioctl",    "getdents64", "copy_file_range", "io_uring_enter",  "mq_timedreceive", "mq_timedsend"});
  return has_one ? std::optional(call.integer(0)) : std::nullopt;
}

std::optional<MemoryRange> path_of(const SystemCall& call) {
  if (call.is_any({"open", "stat", "lstat", "access", "unlink", "mkdir", "rename", "execve"}))
    return MemoryRange{call.arguments[0], kMostPathBytes};
  if (call.is_any({"openat", "openat2", "newfstatat", "statx", "unlinkat", "renameat", "renameat2"}))
    return MemoryRange{call.arguments[1], kMostPathBytes};
  return std::nullopt;
}

uint64_t sleep_time_of(const SystemCall& call) { return call.arguments[call.name == "clock_nanosleep" ? 2 : 0]; }

std::vector<MemoryRange> memory_of(const SystemCall& call) {
  if (is_sleep(call)) return {{sleep_time_of(call), sizeof(timespec)}};
  if (locks_record(call)) return {{call.arguments[2], sizeof(struct flock)}};
  if (call.is_any({"poll", "ppoll"})) return {poll_entries(call)};
  if (is_poll_or_select(call)) return select_sets(call);
  if (const std::optional<MemoryRange> path = path_of(call)) return {*path};
  return {};
}

std::vector<int> polled_descriptors(const SystemCall& call, const unwind::Memory& memory) {
  return call.is_any({"poll", "ppoll"}) ? descriptors_of_poll(call, memory) : descriptors_of_select(call, memory);
}

}  // namespace pausestack::sampler
