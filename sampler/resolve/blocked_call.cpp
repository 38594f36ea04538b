#include "sampler/resolve/blocked_call.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report/text.h"
#include "sampler/model/call_arguments.h"

namespace pausestack::sampler {
namespace {

using report::WaitKind;

std::optional<FileLock> wanted_lock(const SystemCall& call, const unwind::Architecture& architecture,
                                    const unwind::Memory& memory) {
  if (call.name == "flock") return FileLock{.exclusive = (call.integer(1) & LOCK_EX) != 0};
  if (!architecture.has_64_bit_words()) return std::nullopt;
  const auto request = unwind::load<struct flock>(memory.read_buffer(call.arguments[2], sizeof(struct flock)).bytes());
  // A range counted from the file's position or end cannot be told from here.
  if (!request || request->l_whence != SEEK_SET || request->l_len < 0) return std::nullopt;
  const auto first = static_cast<uint64_t>(request->l_start);
  return FileLock{call.integer(1) == F_SETLKW ? FileLock::Family::kPosix : FileLock::Family::kOpenFile,
                  request->l_type == F_WRLCK, first, request->l_len == 0 ? UINT64_MAX : first + request->l_len - 1};
}

std::string sleep_length(const SystemCall& call, const unwind::Architecture& architecture,
                         const unwind::Memory& memory) {
  if (call.name == "clock_nanosleep" && (call.integer(1) & TIMER_ABSTIME) != 0) return "until a set time";
  const auto time = unwind::load<timespec>(memory.read_buffer(sleep_time_of(call), sizeof(timespec)).bytes());
  if (!time || !architecture.has_64_bit_words()) return {};
  if (time->tv_sec < 0 || time->tv_sec > 1'000'000'000) return "for ever";
  return report::duration_text(std::chrono::seconds(time->tv_sec) +
                               std::chrono::nanoseconds(time->tv_nsec % 1'000'000'000));
}

WaitKind kind_by_link(std::string_view link) {
  if (link.starts_with("pipe:")) return WaitKind::kPipe;
  return link.starts_with("socket:") ? WaitKind::kSocket : WaitKind::kFile;
}

// A plain read or write may be of anything.
WaitKind kind_by_name(const SystemCall& call) {
  if (call.is_any({"recvfrom", "recvmsg", "recvmmsg", "sendto", "sendmsg", "sendmmsg", "accept", "accept4", "connect"}))
    return WaitKind::kSocket;
  const bool needs_file = call.is_any({"pread64", "preadv", "pwrite64", "pwritev", "fsync", "fdatasync", "syncfs",
                                       "sync_file_range", "ftruncate", "fallocate", "getdents64", "copy_file_range"});
  return needs_file ? WaitKind::kFile : WaitKind::kSyscall;
}

void read_descriptor_call(const SystemCall& call, int fd, const WaitEvidence& evidence,
                          const unwind::Architecture& architecture, BlockedCall& blocked) {
  report::Wait& wait = blocked.wait;
  wait.writing = is_write(call);
  if (evidence.descriptors && !evidence.descriptors->empty()) {
    blocked.descriptor = evidence.descriptors->front();
    wait.object = blocked.descriptor->link;
    wait.kind = kind_by_link(wait.object);
    if (call.is_any({"read", "readv", "splice"})) wait.far_end = input_kind(*blocked.descriptor);
  } else {
    wait.object = fmt::format("fd {}", fd);
    wait.kind = kind_by_name(call);
  }
  if (call.name != "flock" && !locks_record(call)) return;
  wait.kind = WaitKind::kFileLock;
  blocked.wanted_lock = wanted_lock(call, architecture, *evidence.memory);
}

void read_poll(const SystemCall& call, const WaitEvidence& evidence, BlockedCall& blocked) {
  const std::vector<int> fds = polled_descriptors(call, *evidence.memory);
  blocked.polled = {evidence.descriptors.value_or(std::vector<Descriptor>()), fds.size()};
  for (size_t i = blocked.polled.first.size(); i < std::min(fds.size(), kMostNamedDescriptors); ++i)
    blocked.polled.first.push_back({fds[i]});
  report::Wait& wait = blocked.wait;
  wait.timed = call.name == "poll" ? call.integer(2) >= 0 : call.arguments[call.name == "ppoll" ? 2 : 4] != 0;
  wait.kind = fds.empty() && wait.timed ? WaitKind::kSleep : WaitKind::kPoll;
}

void read_child_wait(const SystemCall& call, BlockedCall& blocked) {
  pid_t child = 0;
  if (call.name == "wait4") child = std::max(call.integer(0), 0);
  if (call.name == "waitid" && call.integer(0) == P_PID) child = std::max(call.integer(1), 0);
  blocked.child = child;
  blocked.wait.kind = WaitKind::kChild;
  blocked.wait.object = child == 0 ? "a child" : fmt::format("child {}", child);
}

}  // namespace

report::FarEnd input_kind(const Descriptor& descriptor) {
  const std::string& link = descriptor.link;
  if (link.starts_with("/dev/pts/") || link.starts_with("/dev/tty") || link == "/dev/console")
    return report::FarEnd::kTerminal;
  return descriptor.fd == STDIN_FILENO && !link.empty() ? report::FarEnd::kInput : report::FarEnd::kUnknown;
}

BlockedCall read_blocked_call(const WaitEvidence& evidence, const unwind::Architecture& architecture) {
  const SystemCall call = evidence.call.value_or(SystemCall());
  const unwind::Memory& memory = *evidence.memory;
  BlockedCall blocked{.wait = {.call = std::string(call.name)}};
  report::Wait& wait = blocked.wait;
  if (const std::optional<int> fd = descriptor_of(call)) {
    read_descriptor_call(call, *fd, evidence, architecture, blocked);
  } else if (const std::optional<MemoryRange> path = path_of(call)) {
    wait.kind = WaitKind::kFile;
    wait.object = unwind::string_at(memory.read_buffer(path->address, path->size).bytes(), 0);
  } else if (is_sleep(call)) {
    wait.kind = WaitKind::kSleep;
    wait.object = sleep_length(call, architecture, memory);
    wait.timed = true;
  } else if (is_poll_or_select(call)) {
    read_poll(call, evidence, blocked);
  } else if (call.name.starts_with("epoll_") && call.name.find("wait") != std::string_view::npos) {
    blocked.epoll = call.integer(0);
    wait.kind = WaitKind::kPoll;
    wait.timed = call.name == "epoll_pwait2" ? call.arguments[3] != 0 : call.integer(3) >= 0;
  } else if (call.is_any({"wait4", "waitid", "vfork", "clone", "clone3"})) {
    read_child_wait(call, blocked);
  } else if (call.is_any({"pause", "rt_sigsuspend", "rt_sigtimedwait"})) {
    wait.kind = WaitKind::kSignal;
    wait.timed = call.name == "rt_sigtimedwait" && call.arguments[2] != 0;
  } else if (call.is_any({"semop", "semtimedop"})) {
    wait.kind = WaitKind::kSemaphore;
    wait.object = fmt::format("{} (System V)", call.integer(0));
    wait.timed = call.name == "semtimedop" && call.arguments[3] != 0;
  }
  if (evidence.is_outdated) return {{.kind = wait.kind, .call = wait.call, .timed = true}};
  return blocked;
}

}  // namespace pausestack::sampler
