#include "sampler/waits/wait_probe.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "report/text.h"
#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {
namespace {

using report::WaitKind;

constexpr uint64_t kMaxPolled = 1024;
constexpr size_t kMaxPathSize = 512;

void probe_descriptor(pid_t tid, int fd, WaitEvidence& evidence) {
  evidence.fd = fd;
  std::string& link = evidence.wait.object = read_link(proc_path(tid, fmt::format("fd/{}", fd)));
  evidence.wait.kind = link.starts_with("pipe:")     ? WaitKind::kPipe
                       : link.starts_with("socket:") ? WaitKind::kSocket
                                                     : WaitKind::kFile;
}

std::optional<FileLock> wanted_record_lock(const SystemCall& call, const unwind::Memory& memory) {
  const auto request = unwind::load<struct flock>(memory.read_buffer(call.arguments[2], sizeof(struct flock)).bytes());
  // A range counted from the file's position or end cannot be told from here.
  if (!request || request->l_whence != SEEK_SET || request->l_len < 0) return std::nullopt;
  const auto first = static_cast<uint64_t>(request->l_start);
  return FileLock{call.integer(1) == F_SETLKW ? FileLock::Family::kPosix : FileLock::Family::kOpenFile,
                  request->l_type == F_WRLCK, first, request->l_len == 0 ? UINT64_MAX : first + request->l_len - 1};
}

std::vector<int> polled_descriptors(const SystemCall& call, const unwind::Memory& memory) {
  std::vector<int> fds;
  if (call.is_any({"poll", "ppoll"})) {
    const unwind::Buffer entries =
        memory.read_buffer(call.arguments[0], std::min(call.arguments[1], kMaxPolled) * sizeof(pollfd));
    for (size_t offset = 0; const auto entry = unwind::load<pollfd>(entries.bytes(), offset);
         offset += sizeof(pollfd)) {
      if (entry->fd >= 0) fds.push_back(entry->fd);
    }
    return fds;
  }
  const auto count = static_cast<size_t>(std::clamp<int>(call.integer(0), 0, kMaxPolled));
  for (const uint64_t set : std::span(call.arguments).subspan(1, 3)) {
    const unwind::Buffer bits = memory.read_buffer(set, set == 0 ? 0 : (count + 7) / 8);
    for (size_t fd = 0; fd < std::min(count, 8 * bits.size()); ++fd) {
      if (((bits.bytes()[fd / 8] >> (fd % 8)) & 1) != 0 && std::ranges::count(fds, fd) == 0)
        fds.push_back(static_cast<int>(fd));
    }
  }
  return fds;
}

std::string sleep_length(const SystemCall& call, const unwind::Architecture& architecture,
                         const unwind::Memory& memory) {
  const bool has_clock = call.name == "clock_nanosleep";
  if (has_clock && (call.integer(1) & TIMER_ABSTIME) != 0) return "until a set time";
  const auto time =
      unwind::load<timespec>(memory.read_buffer(call.arguments[has_clock ? 2 : 0], sizeof(timespec)).bytes());
  if (!time || !architecture.is_64_bit()) return {};
  if (time->tv_sec < 0 || time->tv_sec > 1'000'000'000) return "for ever";
  return report::duration_text(std::chrono::seconds(time->tv_sec) +
                               std::chrono::nanoseconds(time->tv_nsec % 1'000'000'000));
}

std::string path_at(uint64_t address, const unwind::Memory& memory) {
  return std::string(unwind::string_at(memory.read_buffer(address, kMaxPathSize).bytes(), 0));
}

bool probe_file_call(pid_t tid, const SystemCall& call, const unwind::Architecture& architecture,
                     const unwind::Memory& memory, WaitEvidence& evidence) {
  report::Wait& wait = evidence.wait;
  wait.writing =
      call.is_any({"write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "sendfile"});
  const bool locks_record = call.name == "fcntl" && (call.integer(1) == F_SETLKW || call.integer(1) == F_OFD_SETLKW);
  if (call.name == "flock" || locks_record) {
    probe_descriptor(tid, call.integer(0), evidence);
    wait.kind = WaitKind::kFileLock;
    if (!locks_record) evidence.wanted_lock = FileLock{.exclusive = (call.integer(1) & LOCK_EX) != 0};
    if (locks_record && architecture.is_64_bit()) evidence.wanted_lock = wanted_record_lock(call, memory);
  } else if (wait.writing ||
             call.is_any({"read",           "readv",           "pread64",     "preadv",     "preadv2",
                          "recvfrom",       "recvmsg",         "recvmmsg",    "accept",     "accept4",
                          "connect",        "fsync",           "fdatasync",   "syncfs",     "sync_file_range",
                          "ftruncate",      "fallocate",       "ioctl",       "getdents64", "copy_file_range",
                          "io_uring_enter", "mq_timedreceive", "mq_timedsend"})) {
    probe_descriptor(tid, call.integer(0), evidence);
  } else if (call.is_any({"open", "stat", "lstat", "access", "unlink", "mkdir", "rename", "execve"})) {
    wait = {.kind = WaitKind::kFile, .call = wait.call, .object = path_at(call.arguments[0], memory)};
  } else if (call.is_any({"openat", "openat2", "newfstatat", "statx", "unlinkat", "renameat", "renameat2"})) {
    wait = {.kind = WaitKind::kFile, .call = wait.call, .object = path_at(call.arguments[1], memory)};
  } else {
    return false;
  }
  return true;
}

}  // namespace

PolledSet probe_polled(pid_t tid, const std::vector<int>& fds) {
  constexpr size_t kMostNamed = 6;
  PolledSet set{.count = fds.size()};
  for (const int fd : std::span(fds).first(std::min(fds.size(), kMostNamed)))
    set.first.emplace_back(fd, read_link(proc_path(tid, fmt::format("fd/{}", fd))));
  return set;
}

SystemCall see_through_restart(SystemCall call, uint64_t pc, const unwind::Architecture& architecture,
                               const unwind::Memory& memory) {
  if (call.name != "restart_syscall") return call;
  // The arguments are still in their registers, and the number in the "mov $N, %eax" before the call.
  constexpr uint8_t kMovToEax = 0xb8;
  constexpr size_t kReach = 48;
  const unwind::Buffer code = memory.read_buffer(pc - kReach, kReach);
  for (size_t at = code.size(); at-- > 0;) {
    const auto number = code.bytes()[at] == kMovToEax ? unwind::load<uint32_t>(code.bytes(), at + 1) : std::nullopt;
    const SystemCall original{number ? system_call_name(architecture, *number) : "", call.arguments};
    if (original.is_any({"nanosleep", "clock_nanosleep", "poll", "futex"})) return original;
  }
  return call;
}

WaitEvidence probe_wait(pid_t tid, const SystemCall& call, const unwind::Architecture& architecture,
                        const unwind::Memory& memory) {
  WaitEvidence evidence{.wait = {.call = std::string(call.name)}};
  report::Wait& wait = evidence.wait;
  if (probe_file_call(tid, call, architecture, memory, evidence)) return evidence;
  if (call.is_any({"nanosleep", "clock_nanosleep"})) {
    wait = {
        .kind = WaitKind::kSleep, .call = wait.call, .object = sleep_length(call, architecture, memory), .timed = true};
  } else if (call.is_any({"poll", "ppoll", "select", "pselect6"})) {
    evidence.polled = probe_polled(tid, polled_descriptors(call, memory));
    wait.timed = call.name == "poll" ? call.integer(2) >= 0 : call.arguments[call.name == "ppoll" ? 2 : 4] != 0;
    wait.kind = evidence.polled.count == 0 && wait.timed ? WaitKind::kSleep : WaitKind::kPoll;
  } else if (call.name.starts_with("epoll_") && call.name.find("wait") != std::string_view::npos) {
    evidence.fd = call.integer(0);
    wait.timed = call.name == "epoll_pwait2" ? call.arguments[3] != 0 : call.integer(3) >= 0;
    wait.kind = WaitKind::kPoll;
  } else if (call.is_any({"wait4", "waitid", "vfork", "clone", "clone3"})) {
    wait.kind = WaitKind::kChild;
    const bool names_one = call.name == "wait4" || (call.name == "waitid" && call.integer(0) == P_PID);
    evidence.child = names_one ? std::max(call.integer(call.name == "wait4" ? 0 : 1), 0) : 0;
    wait.object = *evidence.child == 0 ? "a child" : fmt::format("child {}", *evidence.child);
  } else if (call.is_any({"pause", "rt_sigsuspend", "rt_sigtimedwait"})) {
    wait = {.kind = WaitKind::kSignal,
            .call = wait.call,

            .timed = call.name == "rt_sigtimedwait" && call.arguments[2] != 0};
  } else if (call.is_any({"semop", "semtimedop"})) {
    wait.kind = WaitKind::kSemaphore;
    wait.object = fmt::format("{} (System V)", call.integer(0));
    wait.timed = call.name == "semtimedop" && call.arguments[3] != 0;
  }
  return evidence;
}

void probe_kernel(pid_t tid, report::Wait& wait) {
  wait.channel = read_file(proc_path(tid, "wchan")).value_or("");
  if (wait.channel == "0") wait.channel.clear();
  for_each_line(read_file(proc_path(tid, "stack")).value_or(""), [&](std::string_view line) {
    const std::string_view function = after(line, ' ');  // "[<0>] name+0x1f/0x80"
    wait.kernel_stack.emplace_back(function.substr(0, function.find('+')));
  });
}

}  // namespace pausestack::sampler
