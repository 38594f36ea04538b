#include "sampler/model/call_arguments.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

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
  return call.is_any({"write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "sendfile",
                      "mq_timedsend"});
}

bool locks_record(const SystemCall& call) {
  return call.name == "fcntl" && (call.integer(1) == F_SETLKW || call.integer(1) == F_OFD_SETLKW);
}

bool is_sleep(const SystemCall& call) { return call.is_any({"nanosleep", "clock_nanosleep"}); }

bool is_poll_or_select(const SystemCall& call) { return call.is_any({"poll", "ppoll", "select", "pselect6"}); }

std::optional<int> descriptor_of(const SystemCall& call) {
  if (call.is_any({"splice", "copy_file_range"})) return call.integer(2);
  if (call.name == "tee") return call.integer(1);
  const bool has_one =
      is_write(call) || locks_record(call) ||
      call.is_any({"flock",    "read",       "readv",          "pread64",         "preadv",    "preadv2",
                   "recvfrom", "recvmsg",    "recvmmsg",       "accept",          "accept4",   "connect",
                   "fsync",    "fdatasync",  "syncfs",         "sync_file_range", "ftruncate", "fallocate",
                   "ioctl",    "getdents64", "io_uring_enter", "mq_timedreceive", "vmsplice",  "fstat",
                   "fstatfs",  "fchmod",     "fchown",         "fgetxattr",       "readahead", "fadvise64"});
  return has_one ? std::optional(call.integer(0)) : std::nullopt;
}

std::optional<int> source_of(const SystemCall& call) {
  if (call.name == "sendfile") return call.integer(1);
  return call.is_any({"splice", "tee", "copy_file_range"}) ? std::optional(call.integer(0)) : std::nullopt;
}

std::optional<MemoryRange> address_of(const SystemCall& call) {
  if (call.name != "connect") return std::nullopt;
  return MemoryRange{call.arguments[1],
                     std::min<size_t>(static_cast<socklen_t>(call.arguments[2]), sizeof(sockaddr_storage))};
}

std::optional<MemoryRange> path_of(const SystemCall& call) {
  if (call.is_any({"open",   "creat", "stat",     "lstat",     "statfs", "access",   "readlink",
                   "unlink", "mkdir", "rmdir",    "rename",    "link",   "truncate", "chdir",
                   "chmod",  "chown", "getxattr", "lgetxattr", "execve", "umount2"}))
    return MemoryRange{call.arguments[0], kMostPathBytes};
  if (call.is_any({"openat", "openat2", "newfstatat", "statx", "faccessat", "faccessat2", "readlinkat", "unlinkat",
                   "mkdirat", "renameat", "renameat2", "linkat", "fchmodat", "fchownat", "utimensat", "execveat",
                   "mount"}))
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
  if (const std::optional<MemoryRange> address = address_of(call)) return {*address};
  if (call.is_any({"rt_sigtimedwait", "futex_waitv"})) return {{call.arguments[0], 2 * sizeof(uint64_t)}};
  return {};
}

std::vector<int> descriptors_of(const SystemCall& call, const unwind::Memory& memory) {
  if (call.is_any({"poll", "ppoll"})) return descriptors_of_poll(call, memory);
  if (is_poll_or_select(call)) return descriptors_of_select(call, memory);
  std::vector<int> fds;
  for (const std::optional<int> fd : {descriptor_of(call), source_of(call)}) {
    if (fd) fds.push_back(*fd);
  }
  // A path may be counted from an open directory, or be empty and stand for an open file.
  const std::optional<MemoryRange> path = path_of(call);
  const bool has_directory = path && call.name != "mount" && path->address == call.arguments[1];
  if (has_directory && call.integer(0) >= 0) fds.push_back(call.integer(0));
  return fds;
}

}  // namespace pausestack::sampler
