#include "sampler/live/host/live_host.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include "sampler/live/host/file_lock_holders.h"
#include "sampler/os/fields.h"
#include "sampler/os/maps.h"
#include "sampler/os/stat.h"
#include "sampler/os/status.h"

namespace pausestack::sampler {
namespace {

constexpr size_t kMostParents = 64;

std::optional<pid_t> outer_tid(pid_t inner_tid, pid_t neighbour) {
  const std::string space = read_link(proc_path(neighbour, "ns/pid"));
  for (const pid_t pid : list_numbers(open_directory("/proc"))) {
    if (read_link(proc_path(pid, "ns/pid")) != space) continue;
    for (const pid_t tid : list_numbers(open_directory(proc_path(pid, "task")))) {
      if (read_status(tid).value_or(Status()).inner_tid == inner_tid) return tid;
    }
  }
  return std::nullopt;
}

Sockets list_inet_sockets(pid_t tid) {
  Sockets sockets;
  for (const std::string protocol : {"tcp", "udp"}) {
    const std::string path = proc_path(tid, "net/" + protocol);
    sockets.merge(parse_inet_sockets(read_file(path).value_or("") + read_file(path + "6").value_or(""), protocol));
  }
  return sockets;
}

}  // namespace

std::string LiveHost::command_line(pid_t pid) { return sampler::command_line(pid); }

ThreadSearch LiveHost::find_thread(const Waiter& waiter, pid_t inner_tid) {
  const std::optional<pid_t> tid = waiter.has_inner_ids ? outer_tid(inner_tid, waiter.tid) : inner_tid;
  if (!tid || is_dead(read_stat(*tid))) return {ThreadSearch::Result::kAbsent};
  return {ThreadSearch::Result::kFound, read_status(*tid).value_or(Status()).pid, *tid};
}

bool LiveHost::maps_same_file(pid_t tid, const Mapping& mapping) {
  return std::ranges::any_of(parse_maps(read_file(proc_path(tid, "maps")).value_or("")),
                             [&](const Mapping& other) { return other.is_same_file(mapping); });
}

std::vector<pid_t> LiveHost::children(const Waiter& waiter, pid_t inner_pid) {
  std::vector<int> parents = list_numbers(open_directory(proc_path(waiter.pid, "task")));
  if (parents.size() > kMostParents) parents = {waiter.tid};
  std::vector<pid_t> found;
  for (const pid_t parent : parents) {
    for (const pid_t child : list_children(waiter.pid, parent)) {
      if (inner_pid == 0 || read_status(child).value_or(Status()).inner_tid == inner_pid) found.push_back(child);
    }
  }
  return found;
}

Descriptor LiveHost::descriptor(const Waiter& waiter, int fd) {
  return {fd, read_link(OpenFile{waiter.tid, fd}.path("fd"))};
}

// Cached attributes only: the file may be on the very server that the target is stuck on.
bool LiveHost::is_fifo(const Waiter& waiter, int fd) {
  struct statx status {};
  const std::string path = OpenFile{waiter.tid, fd}.path("fd");
  return statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 && S_ISFIFO(status.stx_mode);
}

std::vector<int> LiveHost::epoll_members(const Waiter& waiter, int fd) {
  std::vector<int> fds;
  for_each_line(read_file(OpenFile{waiter.tid, fd}.path("fdinfo")).value_or(""), [&](std::string_view line) {
    if (line.starts_with("tfd:")) fds.push_back(Fields(value_of(line, "tfd")).number<int>());
  });
  std::ranges::sort(fds);
  return fds;
}

std::optional<Socket> LiveHost::socket(const Waiter& waiter, const Descriptor& descriptor) {
  const uint64_t inode = Fields::parse(after(descriptor.link, '['));
  std::array<char, 32> name{};
  getxattr(OpenFile{waiter.tid, descriptor.fd}.path("fd").c_str(), "system.sockprotoname", name.data(),
           name.size() - 1);
  const std::string_view protocol = name.data();
  Network& network = networks_[read_link(proc_path(waiter.tid, "ns/net"))];
  if (protocol.starts_with("UNIX")) {
    if (!network.unix_sockets) network.unix_sockets.emplace(waiter.tid);
    return network.unix_sockets->find(inode).value_or(Socket{"unix " + descriptor.link});
  }
  const bool is_inet = protocol.starts_with("TCP") || protocol.starts_with("UDP");
  if (is_inet && !network.inet_sockets.contains(inode) && network.listing.allows())
    network.listing.run([&] { network.inet_sockets = list_inet_sockets(waiter.tid); });
  const auto found = network.inet_sockets.find(inode);
  return found != network.inet_sockets.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<pid_t> LiveHost::users_of(const std::string& link, Access access) {
  std::vector<pid_t> users;
  for (const OpenFile& file : descriptors_.find(link)) {
    if (access == Access::kAny || file.is_open_for(access == Access::kWriting)) users.push_back(file.pid);
  }
  return users;
}

std::vector<pid_t> LiveHost::lock_holders(const Waiter& waiter, const Descriptor& file, const FileLock& wanted) {
  return find_lock_holders(wanted, {waiter.tid, file.fd}, waiter.pid, file.link, descriptors_);
}

}  // namespace pausestack::sampler
