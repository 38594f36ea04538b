#include "sampler/waits/wait_resolver.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>

#include "sampler/os/fields.h"
#include "sampler/os/stat.h"
#include "sampler/os/status.h"
#include "sampler/waits/file_lock_holders.h"

namespace pausestack::sampler {
namespace {

using report::WaitKind;

constexpr size_t kMostOwners = 64;
constexpr size_t kMostPollSets = 4096;

// Cached attributes only: the file may be on the very server that the target is stuck on.
bool is_fifo(const OpenFile& file) {
  struct statx status {};
  return statx(AT_FDCWD, file.path("fd").c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
         S_ISFIFO(status.stx_mode);
}

std::vector<pid_t> find_children(const Waiter& waiter, pid_t inner_child) {
  if (inner_child != 0 && !waiter.has_inner_ids) return {inner_child};
  std::vector<int> tids = list_numbers(open_directory(proc_path(waiter.pid, "task")));
  if (tids.size() > kMostOwners) tids = {waiter.tid};
  std::vector<pid_t> children;
  for (const pid_t parent : tids) {
    for (const pid_t child : list_children(waiter.pid, parent)) {
      if (inner_child == 0 || read_status(child).value_or(Status()).inner_tid == inner_child) children.push_back(child);
    }
  }
  return children;
}

std::vector<int> epoll_members(const OpenFile& epoll) {
  std::vector<int> fds;
  for_each_line(read_file(epoll.path("fdinfo")).value_or(""), [&](std::string_view line) {
    if (line.starts_with("tfd:")) fds.push_back(Fields(value_of(line, "tfd")).number<int>());
  });
  std::ranges::sort(fds);
  return fds;
}

}  // namespace

report::Wait WaitResolver::resolve(WaitEvidence evidence, const Waiter& waiter) {
  report::Wait& wait = evidence.wait;
  std::vector<pid_t> others;
  if (wait.kind == WaitKind::kPoll) {
    wait.object = describe_set(evidence, waiter.tid);
  } else if (evidence.child) {
    others = find_children(waiter, *evidence.child);
  } else if (evidence.fd >= 0 && !wait.object.empty()) {
    others = resolve_descriptor(evidence, waiter);
  }
  others.erase(std::unique(others.begin(), others.end()), others.end());
  for (const pid_t pid : std::span(others).first(std::min(others.size(), kMostOwners))) {
    wait.owners.push_back({pid, 0, pid == waiter.pid ? "" : command_line(pid)});
  }
  return std::move(wait);
}

std::vector<pid_t> WaitResolver::resolve_descriptor(WaitEvidence& evidence, const Waiter& waiter) {
  report::Wait& wait = evidence.wait;
  const OpenFile file{waiter.tid, evidence.fd};
  const std::string link = wait.object;
  if (read_link(file.path("fd")) != link) return {};
  if (evidence.wanted_lock) return find_lock_holders(*evidence.wanted_lock, file, waiter.pid, link, descriptors_);
  if (wait.kind == WaitKind::kFile && link.starts_with('/') && is_fifo(file)) wait.kind = WaitKind::kPipe;

  std::vector<pid_t> others;
  if (wait.kind == WaitKind::kPipe) {
    for (const OpenFile& end : descriptors_.find(link)) {
      if (end.is_open_for(!wait.writing)) others.push_back(end.pid);
    }
  } else if (wait.kind == WaitKind::kSocket) {
    const Socket socket = find_socket(file, link);
    wait.object = socket.text;
    if (socket.peer == 0) return {};
    for (const OpenFile& end : descriptors_.find(fmt::format("socket:[{}]", socket.peer))) others.push_back(end.pid);
  }
  return others;
}

Socket WaitResolver::find_socket(const OpenFile& file, const std::string& link) {
  const uint64_t inode = Fields::parse(after(link, '['));
  std::array<char, 32> name{};
  getxattr(file.path("fd").c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  const std::string_view protocol = name.data();
  Network& network = networks_[read_link(proc_path(file.pid, "ns/net"))];
  if (protocol.starts_with("UNIX")) {
    if (!network.unix_sockets) network.unix_sockets.emplace(file.pid);
    return network.unix_sockets->find(inode).value_or(Socket{"unix " + link});
  }
  const bool is_inet = protocol.starts_with("TCP") || protocol.starts_with("UDP");
  if (is_inet && !network.inet_sockets.contains(inode) && network.ration.allows()) {
    network.ration.spend([&] {
      network.inet_sockets.clear();
      for (const std::string kind : {"tcp", "udp"}) {
        const std::string path = proc_path(file.pid, "net/" + kind);
        network.inet_sockets.merge(
            parse_inet_sockets(read_file(path).value_or("") + read_file(path + "6").value_or(""), kind));
      }
    });
  }
  const auto found = network.inet_sockets.find(inode);
  return found != network.inet_sockets.end() ? found->second : Socket{link};
}

std::string WaitResolver::describe_set(const WaitEvidence& evidence, pid_t tid) {
  if (poll_sets_.size() > kMostPollSets) poll_sets_.clear();
  PollSet& set = poll_sets_[tid];
  const bool is_epoll = evidence.fd >= 0;
  if (is_epoll && (std::exchange(set.epoll, evidence.fd) != evidence.fd || set.listing.allows()))
    set.listing.spend([&] { set.members = epoll_members({tid, evidence.fd}); });
  const PolledSet polled = is_epoll ? probe_polled(tid, set.members) : evidence.polled;
  if (polled == set.described && !set.ration.allows()) return set.text;
  set.described = polled;
  set.ration.spend([&] {
    std::vector<std::string> parts;
    for (const auto& [fd, link] : polled.first) {
      const OpenFile file{tid, fd};
      const bool is_open_socket = link.starts_with("socket:") && read_link(file.path("fd")) == link;
      parts.push_back(
          fmt::format("fd {}{}{}", fd, link.empty() ? "" : " ", is_open_socket ? find_socket(file, link).text : link));
    }
    if (polled.count > parts.size()) parts.push_back(fmt::format("{} more", polled.count - parts.size()));
    set.text = fmt::to_string(fmt::join(parts, ", "));
  });
  return set.text;
}

WaitKind wait_kind_from_function(std::string_view function) {
  constexpr std::array<std::pair<std::string_view, WaitKind>, 13> kSigns = {{
      {"pthread_cond_", WaitKind::kCondition},
      {"Condvar::wait", WaitKind::kCondition},
      {"sem_wait", WaitKind::kSemaphore},
      {"sem_timedwait", WaitKind::kSemaphore},
      {"pthread_barrier_wait", WaitKind::kBarrier},
      {"pthread_rwlock_", WaitKind::kRwlock},
      {"RwLock::", WaitKind::kRwlock},
      {"pthread_mutex_", WaitKind::kMutex},
      {"lll_lock_wait", WaitKind::kMutex},
      {"Mutex::lock", WaitKind::kMutex},
      {"Mutex>::lock", WaitKind::kMutex},
      {"pthread_clockjoin", WaitKind::kJoin},
      {"pthread_timedjoin", WaitKind::kJoin},
  }};
  const auto* const sign = std::ranges::find_if(
      kSigns, [&](const auto& entry) { return function.find(entry.first) != std::string_view::npos; });
  return sign == kSigns.end() ? WaitKind::kFutex : sign->second;
}

}  // namespace pausestack::sampler
