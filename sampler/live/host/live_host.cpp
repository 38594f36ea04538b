#include "sampler/live/host/live_host.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sampler/live/host/file_lock_holders.h"
#include "sampler/live/host/processors.h"
#include "sampler/os/cgroups.h"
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

bool may_be_locked(std::string_view link) {
  return link.starts_with('/') && !link.starts_with("/dev/") && !link.starts_with("/proc/") &&
         !link.starts_with("/sys/");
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
  Network& network = network_of(waiter.tid);
  if (protocol.starts_with("UNIX")) return network.unix_socket(inode).value_or(Socket{"unix " + descriptor.link});
  const bool is_inet = protocol.starts_with("TCP") || protocol.starts_with("UDP");
  return is_inet ? network.inet_socket(waiter.tid, inode) : std::nullopt;
}

Network& LiveHost::network_of(pid_t tid) {
  return networks_.try_emplace(read_link(proc_path(tid, "ns/net")), tid).first->second;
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

std::vector<CpuLimit> LiveHost::cpu_limits(const Program& program) { return read_cpu_limits(program.pid); }

std::optional<Duration> LiveHost::throttled_time(const CpuLimit& limit) { return read_throttled_time(limit); }

std::optional<report::Survey> LiveHost::survey(const Program& program, SurveyExtras extras) {
  report::Survey survey{.command = command_line(program.pid), .frozen = frozen_cgroup(program.pid)};
  survey_processors(program.pid, extras.rivals, survey);
  survey_descriptors(program.pid, extras.locked_files, survey);
  survey.failed_connects = count_failed_connects(program.pid);
  // All that was read by a bare pid.
  const std::optional<Stat> stat = read_stat(program.pid);
  if (!stat || stat->image.stack_start != program.stack_start) return std::nullopt;
  survey.niceness = std::max(stat->niceness, 0);
  return survey;
}

void LiveHost::survey_descriptors(pid_t pid, bool with_locks, report::Survey& survey) {
  constexpr size_t kMostLockedFiles = 4;
  std::vector<uint64_t> sockets;
  for (const int fd : list_numbers(open_directory(proc_path(pid, "fd")))) {
    const std::string link = read_link(OpenFile{pid, fd}.path("fd"));
    if (link.starts_with("socket:")) sockets.push_back(Fields::parse(after(link, '[')));
    if (!with_locks || fd <= STDERR_FILENO || !may_be_locked(link) || survey.locked_files.size() == kMostLockedFiles)
      continue;
    if (const std::optional<pid_t> holder = find_foreign_lock({pid, fd}, link, descriptors_))
      survey.locked_files.push_back({link, {*holder, 0, command_line(*holder)}});
  }
  if (sockets.empty()) return;
  const std::vector<uint64_t> far_inodes = network_of(pid).survey_sockets(pid, sockets, survey);
  for (size_t i = 0; i < far_inodes.size(); ++i) {
    if (far_inodes[i] == 0) continue;
    const std::vector<pid_t> users = users_of(fmt::format("socket:[{}]", far_inodes[i]), Access::kAny);
    if (!users.empty()) survey.peers[i].process = {users.back(), 0, command_line(users.back())};
  }
}

std::string_view LiveHost::kernel_function(uint64_t address) {
  if (!kernel_symbols_) kernel_symbols_.emplace(read_file("/proc/kallsyms").value_or(""));
  return kernel_symbols_->find(address);
}

}  // namespace pausestack::sampler
