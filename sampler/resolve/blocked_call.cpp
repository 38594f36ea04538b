#include "sampler/resolve/blocked_call.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <cstring>

#include "report/text.h"
#include "sampler/model/call_arguments.h"
#include "sampler/model/socket_address.h"

namespace pausestack::sampler {
namespace {

using report::WaitKind;

std::optional<LockRequest> lock_request(const SystemCall& call, const unwind::Architecture& architecture,
                                        const unwind::Memory& memory) {
  if (call.name == "flock") return LockRequest{.exclusive = (call.integer(1) & LOCK_EX) != 0};
  if (!architecture.has_64_bit_words()) return std::nullopt;
  const auto request = unwind::load<struct flock>(memory.read_buffer(call.arguments[2], sizeof(struct flock)).bytes());
  if (!request) return std::nullopt;
  return LockRequest{call.integer(1) == F_SETLKW ? FileLock::Family::kPosix : FileLock::Family::kOpenFile,
                     request->l_type == F_WRLCK, request->l_whence, request->l_start, request->l_len};
}

// A socket has no peer until it is connected, so only the call knows where to.
void read_connect(unwind::Bytes address, BlockedCall& blocked) {
  report::Wait& wait = blocked.wait;
  wait.far_end = report::FarEnd::kServer;
  const int family = unwind::load<sa_family_t>(address).value_or(AF_UNSPEC);
  if (family == AF_UNIX) {
    blocked.destination = unix_address_text(unwind::slice(address, sizeof(sa_family_t)));
    wait.object = "unix -> " + blocked.destination;
    return;
  }
  // TCP gives up after some minutes.
  wait.timed = true;
  if (const auto v4 = unwind::load<sockaddr_in>(address); v4 && family == AF_INET)
    wait.object = "tcp -> " + endpoint_text({v4->sin_addr.s_addr}, false, ntohs(v4->sin_port));
  if (const auto v6 = unwind::load<sockaddr_in6>(address); v6 && family == AF_INET6)
    wait.object =
        "tcp -> " + endpoint_text(std::bit_cast<std::array<uint32_t, 4>>(v6->sin6_addr), true, ntohs(v6->sin6_port));
}

void read_path_call(std::string_view path, const WaitEvidence& evidence, BlockedCall& blocked) {
  const bool has_directory = !path.starts_with('/') && evidence.descriptors && !evidence.descriptors->empty();
  const std::string directory = has_directory ? evidence.descriptors->front().link : "";
  blocked.path = fmt::format("{}{}{}", directory, directory.empty() || path.empty() ? "" : "/", path);
  blocked.wait.kind = WaitKind::kFile;
  blocked.wait.object = blocked.path;
}

std::string signals_text(uint64_t set) {
  constexpr int kMostSignals = 4;
  if (std::popcount(set) > kMostSignals) return {};
  std::vector<std::string> names;
  for (; set != 0; set &= set - 1) {
    const int number = std::countr_zero(set) + 1;
    const char* name = sigabbrev_np(number);
    names.push_back(name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", number));
  }
  return fmt::to_string(fmt::join(names, ", "));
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
    if (call.is_any({"read", "readv"})) wait.far_end = input_kind(*blocked.descriptor);
    if (wait.object.starts_with('/')) blocked.path = wait.object;
    if (evidence.descriptors->size() > 1) blocked.source = evidence.descriptors->back();
  } else {
    wait.object = fd < 0 ? "an unrecorded fd" : fmt::format("fd {}", fd);
    wait.kind = kind_by_name(call);
  }
  if (call.is_any({"accept", "accept4"})) wait.far_end = report::FarEnd::kListener;
  if (call.name.starts_with("mq_") || call.name == "recvmmsg") wait.timed = call.arguments[4] != 0;
  if (const std::optional<MemoryRange> address = address_of(call))
    read_connect(evidence.memory->read_buffer(address->address, address->size).bytes(), blocked);
  if (call.name != "flock" && !locks_record(call)) return;
  wait.kind = WaitKind::kFileLock;
  blocked.lock_request = lock_request(call, architecture, *evidence.memory);
}

void read_poll(const SystemCall& call, const WaitEvidence& evidence, BlockedCall& blocked) {
  const std::vector<int> fds = descriptors_of(call, *evidence.memory);
  blocked.polled = {evidence.descriptors.value_or(std::vector<Descriptor>()), fds.size()};
  for (size_t i = blocked.polled.first.size(); i < std::min(fds.size(), kMostNamedDescriptors); ++i)
    blocked.polled.first.push_back({fds[i]});
  report::Wait& wait = blocked.wait;
  wait.timed = call.name == "poll" ? call.integer(2) >= 0 : call.arguments[call.name == "ppoll" ? 2 : 4] != 0;
  wait.kind = fds.empty() && wait.timed ? WaitKind::kSleep : WaitKind::kPoll;
  // That is how pause() is made where it has no call of its own.
  if (call.name == "ppoll" && call.arguments[1] == 0 && !wait.timed) wait.kind = WaitKind::kSignal;
}

ChildSet child_set(const SystemCall& call) {
  using Kind = ChildSet::Kind;
  constexpr int kByDescriptor = 3;  // P_PIDFD, which older headers lack.
  const int first = call.integer(0);
  if (call.name == "wait4" && first != -1 && first != INT_MIN)
    return {first > 0 ? Kind::kOne : first == 0 ? Kind::kOwnGroup : Kind::kGroup, std::abs(first)};
  if (call.name != "waitid" || first == P_ALL) return {};
  const int id = call.integer(1);
  if (first == P_PGID) return {id == 0 ? Kind::kOwnGroup : Kind::kGroup, id};
  return {first == kByDescriptor ? Kind::kDescriptor : Kind::kOne, id};
}

void read_child_wait(const SystemCall& call, BlockedCall& blocked) {
  const ChildSet children = child_set(call);
  blocked.children = children;
  blocked.wait.kind = WaitKind::kChild;
  blocked.wait.object = "a child";
  if (children.kind == ChildSet::Kind::kOne) blocked.wait.object = fmt::format("child {}", children.id);
  if (children.kind == ChildSet::Kind::kGroup) blocked.wait.object += fmt::format(" in group {}", children.id);
  if (children.kind == ChildSet::Kind::kOwnGroup) blocked.wait.object += " in its own group";
}

// The calls whose object is a number or an address.
void read_other_call(const SystemCall& call, const unwind::Memory& memory, report::Wait& wait) {
  if (call.is_any({"pause", "rt_sigsuspend", "rt_sigtimedwait"})) wait.kind = WaitKind::kSignal;
  if (call.name == "rt_sigtimedwait") {
    wait.object = signals_text(memory.read_integer(call.arguments[0], 8).value_or(0));
    wait.timed = call.arguments[2] != 0;
  } else if (call.is_any({"semop", "semtimedop"})) {
    wait.kind = WaitKind::kSemaphore;
    wait.object = call.integer(0) < 0 ? "(System V)" : fmt::format("{} (System V)", call.integer(0));
    wait.timed = call.name == "semtimedop" && call.arguments[3] != 0;
  } else if (call.is_any({"msgrcv", "msgsnd"})) {
    wait.object = fmt::format("message queue {} (System V)", call.integer(0));
    wait.writing = call.name == "msgsnd";
  } else if (call.is_any({"io_getevents", "io_pgetevents"})) {
    wait.object = fmt::format("AIO context {:#x}", call.arguments[0]);
    wait.timed = call.arguments[4] != 0;
  } else if (call.name == "futex_waitv") {
    wait.kind = WaitKind::kFutex;
    wait.object = fmt::format("{:#x}", memory.read_integer(call.arguments[0] + 8, 8).value_or(0));
    if (call.integer(1) > 1) wait.object += fmt::format(" and {} more", call.integer(1) - 1);
    wait.timed = call.arguments[3] != 0;
  }
}

}  // namespace

// A negative length counts back from the start.
std::optional<FileLock> LockRequest::locate(std::optional<FilePosition> position) const {
  if (origin != SEEK_SET && !position) return std::nullopt;
  const FilePosition known = position.value_or(FilePosition());
  const uint64_t from = (origin == SEEK_CUR   ? known.offset
                         : origin == SEEK_END ? known.size
                                              : 0) +
                        static_cast<uint64_t>(start);
  const uint64_t to = from + static_cast<uint64_t>(length);
  if (length == 0) return FileLock{family, exclusive, from};
  return FileLock{family, exclusive, std::min(from, to), std::max(from, to) - 1};
}

WaitKind kind_by_link(std::string_view link) {
  if (link.starts_with("pipe:")) return WaitKind::kPipe;
  return link.starts_with("socket:") ? WaitKind::kSocket : WaitKind::kFile;
}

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
    read_path_call(unwind::string_at(memory.read_buffer(path->address, path->size).bytes(), 0), evidence, blocked);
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
  } else {
    read_other_call(call, memory, wait);
  }
  if (evidence.is_outdated) return {{.kind = wait.kind, .call = wait.call, .timed = true}};
  return blocked;
}

}  // namespace pausestack::sampler
