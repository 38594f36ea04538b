#include "sampler/live/host/live_host.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sampler/live/host/descriptor_census.h"
#include "sampler/live/host/file_lock_holders.h"
#include "sampler/live/host/file_offsets.h"
#include "sampler/live/host/processors.h"
#include "sampler/os/cgroups.h"
#include "sampler/os/fields.h"
#include "sampler/os/maps.h"
#include "sampler/os/mounts.h"
#include "sampler/os/path_check.h"
#include "sampler/os/proc_file.h"
#include "sampler/os/stat.h"
#include "sampler/os/status.h"
#include "sampler/os/stream_state.h"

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

std::string descriptor_info(const OpenFile& file) { return read_file(file.path("fdinfo")).value_or(""); }

uint64_t inode_in(std::string_view link) { return Fields::parse(after(link, '[')); }

// "tcpv6", "unix-stream".
std::string protocol_of(const OpenFile& socket) {
  std::array<char, 32> name{};
  getxattr(socket.path("fd").c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return name.data();
}

// The kernel lists an MPTCP socket's subflows among TCP's, under its inode.
bool is_tcp(std::string_view protocol) { return protocol.starts_with("tcp") || protocol.starts_with("mptcp"); }

bool may_be_locked(std::string_view link) {
  return link.starts_with('/') && !link.starts_with("/dev/") && !link.starts_with("/proc/") &&
         !link.starts_with("/sys/");
}

// A parent of more is a server, which looks after its workers. A main thread that has exited before the others looks
// like a zombie too.
std::vector<report::DeadChild> find_dead_children(std::span<const pid_t> children) {
  constexpr size_t kMostLookedAt = 64;
  constexpr size_t kMostKept = 4;

  std::vector<report::DeadChild> dead;
  for (size_t i = 0; children.size() <= kMostLookedAt && i < children.size() && dead.size() < kMostKept; ++i) {
    const Stat stat = read_stat(children[i]).value_or(Stat());
    if (stat.has_exited() && stat.threads <= 1) dead.push_back({children[i], stat.exit_status});
  }
  return dead;
}

}  // namespace

std::string LiveHost::command_line(pid_t pid) { return sampler::command_line(pid); }

report::PathCheck LiveHost::path_check(const Program& program) {
  return sampler::path_check(program.root, program.directory);
}
report::PathCheck LiveHost::path_check(pid_t pid) { return sampler::path_check(pid); }

ThreadSearch LiveHost::find_thread(const Waiter& waiter, pid_t inner_tid) {
  const std::optional<pid_t> tid = waiter.has_inner_ids ? outer_tid(inner_tid, waiter.tid) : inner_tid;
  if (!tid || is_dead(read_stat(*tid))) return {ThreadSearch::Result::kAbsent};
  return {ThreadSearch::Result::kFound, read_status(*tid).value_or(Status()).pid, *tid};
}

bool LiveHost::maps_same_file(pid_t tid, const Mapping& mapping) {
  return std::ranges::any_of(parse_maps(read_file(proc_path(tid, "maps")).value_or("")),
                             [&](const Mapping& other) { return other.is_same_file(mapping); });
}

Duration LiveHost::age(pid_t pid) {
  const std::optional<Stat> stat = read_stat(pid);
  const Duration tick = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  return stat ? time_since_boot() - stat->start_ticks * tick : Duration();
}

std::vector<pid_t> LiveHost::children(const Waiter& waiter, ChildSet which) {
  using Kind = ChildSet::Kind;
  if (which.kind == Kind::kDescriptor) {
    const auto pid = Fields::parse<pid_t>(value_of(descriptor_info({waiter.tid, which.id}), "Pid"));
    return pid > 0 ? std::vector{pid} : std::vector<pid_t>();
  }
  std::vector<int> parents = list_numbers(open_directory(proc_path(waiter.pid, "task")));
  if (parents.size() > kMostParents) parents = {waiter.tid};
  const pid_t own_group = read_stat(waiter.pid).value_or(Stat()).group;
  const auto is_wanted = [&](pid_t child) {
    if (which.kind == Kind::kAll) return true;
    if (which.kind == Kind::kOwnGroup) return read_stat(child).value_or(Stat()).group == own_group;
    const Status status = read_status(child).value_or(Status());
    if (which.kind == Kind::kOne) return status.inner_tid == which.id;
    return (waiter.has_inner_ids ? status.inner_group : read_stat(child).value_or(Stat()).group) == which.id;
  };
  std::vector<pid_t> found;
  for (const pid_t parent : parents)
    std::ranges::copy_if(list_children(waiter.pid, parent), std::back_inserter(found), is_wanted);
  return found;
}

std::vector<pid_t> LiveHost::siblings(const Waiter& waiter) {
  const pid_t parent = read_stat(waiter.pid).value_or(Stat()).parent;
  std::vector<pid_t> pids = list_children(parent, parent);
  std::erase(pids, waiter.pid);
  return pids;
}

Descriptor LiveHost::descriptor(const Waiter& waiter, int fd) {
  return {fd, read_link(OpenFile{waiter.tid, fd}.path("fd"))};
}

bool LiveHost::is_fifo(const Waiter& waiter, int fd) {
  return S_ISFIFO(cached_status(OpenFile{waiter.tid, fd}.path("fd")).value_or(FileStatus()).mode);
}

std::optional<FilePosition> LiveHost::file_position(const Waiter& waiter, int fd) {
  const std::optional<FileStatus> status = cached_status(OpenFile{waiter.tid, fd}.path("fd"));
  if (!status) return std::nullopt;
  return FilePosition{Fields::parse(value_of(descriptor_info({waiter.tid, fd}), "pos")), status->size};
}

std::string LiveHost::working_directory(const Waiter& waiter) { return read_link(proc_path(waiter.tid, "cwd")); }

std::vector<Mount> LiveHost::mounts(const Waiter& waiter) {
  return parse_mounts(read_file(proc_path(waiter.tid, "mountinfo")).value_or(""));
}

// Only the newest kernels say which connection an open /dev/fuse is for.
std::vector<pid_t> LiveHost::fuse_servers(const Mount& mount) {
  std::vector<pid_t> servers;
  for (const OpenFile& file : descriptors_.find("/dev/fuse")) {
    const std::string info = descriptor_info(file);
    const std::string_view connection = value_of(info, "fuse_connection");
    const uint64_t number = mount.device >> 32U << 20U | static_cast<uint32_t>(mount.device);
    if (connection.empty() || Fields::parse(connection) == number) servers.push_back(file.pid);
  }
  return servers;
}

std::vector<pid_t> LiveHost::fault_servers() {
  std::vector<pid_t> servers;
  for (const OpenFile& file : descriptors_.find("anon_inode:[userfaultfd]")) {
    if (Fields::parse(value_of(descriptor_info(file), "total")) > 0) servers.push_back(file.pid);
  }
  return servers;
}

std::optional<StreamState> LiveHost::stream_state(const Waiter& waiter, const Descriptor& descriptor) {
  return read_stream_state(waiter.pid, descriptor);
}

std::vector<int> LiveHost::epoll_members(const Waiter& waiter, int fd) {
  std::vector<int> fds;
  for_each_line(descriptor_info({waiter.tid, fd}), [&](std::string_view line) {
    if (line.starts_with("tfd:")) fds.push_back(Fields(value_of(line, "tfd")).number<int>());
  });
  std::ranges::sort(fds);
  return fds;
}

std::optional<Socket> LiveHost::socket(const Waiter& waiter, const Descriptor& descriptor) {
  const std::string protocol = protocol_of({waiter.tid, descriptor.fd});
  if (protocol.empty()) return std::nullopt;
  if (is_tcp(protocol) || protocol.starts_with("udp"))
    return network_of(waiter.tid).inet_socket(waiter.tid, inode_in(descriptor.link));
  if (!protocol.starts_with("unix")) return Socket{protocol + " " + descriptor.link};
  return network_of(waiter.tid).unix_socket(inode_in(descriptor.link)).value_or(Socket{"unix " + descriptor.link});
}

SocketQueues LiveHost::socket_queues(const Waiter& waiter, const Descriptor& descriptor,
                                     const std::string& destination) {
  const std::string protocol = protocol_of({waiter.tid, descriptor.fd});
  if (protocol.starts_with("unix")) return network_of(waiter.tid).unix_queues(inode_in(descriptor.link), destination);
  return is_tcp(protocol) ? network_of(waiter.tid).tcp_queues(inode_in(descriptor.link)) : SocketQueues();
}

Network& LiveHost::network_of(pid_t tid) {
  constexpr size_t kMostNetworks = 256;
  if (networks_.size() > kMostNetworks) networks_.clear();
  KnownNetwork& known = networks_.try_emplace(read_link(proc_path(tid, "ns/net")), tid).first->second;
  known.user = tid;
  return known.network;
}

// Our socket in a namespace keeps that alive, with its interfaces and addresses, after its container has gone.
void LiveHost::release_unused() {
  std::erase_if(networks_,
                [](const auto& entry) { return read_link(proc_path(entry.second.user, "ns/net")) != entry.first; });
}

HostView::Access LiveHost::far_access(const Waiter& waiter, int fd) {
  return OpenFile{waiter.tid, fd}.is_open_for(false) ? Access::kWriting : Access::kReading;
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

std::optional<report::Survey> LiveHost::survey(const Program& program, const SurveyExtras& extras) {
  const FrozenCgroup frozen = frozen_cgroup(program.pid);
  report::Survey survey{.command = command_line(program.pid), .frozen = frozen.path, .freezer = frozen.file};
  const Status status = read_status(program.pid).value_or(Status());
  survey.caught_signals = status.caught_signals;
  const pid_t tracer = read_status(status.tracer).value_or(Status()).pid;
  if (tracer != 0 && tracer != getpid()) survey.tracer = {tracer, 0, command_line(tracer)};
  survey_processors(program.pid, extras.rivals, survey);
  survey.sampler_load = own_load_.measure();
  survey_descriptors(program.pid, extras.locked_files, survey);
  if (const auto mapped = extras.mapped ? read_offset(program.pid, *extras.mapped) : std::nullopt)
    survey.files.push_back(*mapped);
  if (extras.starts) survey.starts = count_starts(program.pid);
  survey.failed_connects = count_failed_connects(program.pid);
  survey.memory = memory_limits_.of(cgroups_of(program.pid, "memory"), read_memory_limit);
  if (extras.disk_limit) survey.disk = disk_limits_.of(cgroups_of(program.pid, "blkio"), read_disk_limit);
  const std::vector<pid_t> children = list_children(program.pid, program.pid);
  survey.children = static_cast<uint32_t>(children.size() - std::ranges::count(children, getpid()));
  survey.dead_children = find_dead_children(children);
  // The reads above went by pid, which may have been reused. Check that this is still our process.
  const std::optional<Stat> stat = read_stat(program.pid);
  if (!stat || stat->image.stack_start != program.stack_start) return std::nullopt;
  survey.started = std::chrono::milliseconds(stat->start_ticks * 1000 / sysconf(_SC_CLK_TCK));
  survey.is_worker =
      stat->is_fork && read_link(proc_path(stat->parent, "exe")) == read_link(proc_path(program.pid, "exe"));
  survey.reaped_faults = stat->reaped_faults;
  survey.niceness = std::max(stat->niceness, 0);
  return survey;
}

report::Starts LiveHost::count_starts(pid_t pid) {
  if (!start_log_) start_log_ = StartLog::open();
  if (std::optional<report::Starts> starts = *start_log_ ? (*start_log_)->starts_of(pid) : std::nullopt) return *starts;
  constexpr std::string_view kName = "\nprocesses ";
  const std::string text = read_file("/proc/stat").value_or("");
  const size_t line = text.find(kName);
  return {line == std::string::npos ? 0 : Fields(std::string_view(text).substr(line + kName.size())).number(), true};
}

void LiveHost::catch_up() {
  if (start_log_ && *start_log_) (*start_log_)->catch_up();
}

void LiveHost::survey_descriptors(pid_t pid, bool with_locks, report::Survey& survey) {
  constexpr size_t kMostLockedFiles = 4;
  const uint32_t limit = descriptor_limit(pid);
  constexpr size_t kMostFiles = 32;
  std::vector<uint64_t> sockets;
  std::vector<Descriptor> files;
  std::vector<std::string> links_within_limit;  // One that was opened before the limit was lowered takes no room.
  for (const int fd : list_numbers(open_directory(proc_path(pid, "fd")))) {
    const std::string link = read_link(OpenFile{pid, fd}.path("fd"));
    if (static_cast<uint32_t>(fd) < limit) links_within_limit.push_back(link);
    if (link.starts_with("socket:")) sockets.push_back(inode_in(link));
    if (link.starts_with('/') && files.size() < kMostFiles) files.push_back({fd, link});
    if (!with_locks || fd <= STDERR_FILENO || !may_be_locked(link) || survey.locked_files.size() == kMostLockedFiles)
      continue;
    if (const std::optional<pid_t> holder = find_foreign_lock({pid, fd}, link, descriptors_))
      survey.locked_files.push_back({link, {*holder, 0, command_line(*holder)}});
  }
  survey.descriptors = count_descriptors(links_within_limit, limit);
  if (!sockets.empty()) survey_sockets(pid, sockets, survey);
  if (!survey.listening.empty() || survey.clients > 0) return;
  for (const auto& [fd, link] : files) {
    if (const std::optional<report::FileOffset> offset = read_offset({pid, fd}, link)) survey.files.push_back(*offset);
  }
}

// A thousand workers may each call a server that has a thousand more.
const std::vector<pid_t>& LiveHost::users_of_listener(uint64_t inode) {
  constexpr size_t kMostListeners = 256;
  if (listeners_.size() > kMostListeners) listeners_.clear();
  KnownListener& known = listeners_[inode];
  if (known.search.allows()) known.search.run([&] { known.users = users_of_socket(inode); });
  return known.users;
}

void LiveHost::survey_sockets(pid_t pid, std::span<const uint64_t> inodes, report::Survey& survey) {
  const std::vector<Network::FarSockets> far_sockets = network_of(pid).survey_sockets(pid, inodes, survey);
  for (size_t i = 0; i < far_sockets.size(); ++i) {
    report::Peer& peer = survey.peers[i];
    peer.servers = users_of_listener(far_sockets[i].listener);
    const std::vector<pid_t> users = users_of_socket(far_sockets[i].connection);
    const pid_t far = !users.empty() ? users.back() : !peer.servers.empty() ? peer.servers.front() : 0;
    if (far != 0) peer.process = {far, 0, command_line(far)};
  }
}

std::string_view LiveHost::kernel_function(uint64_t address) {
  if (!kernel_symbols_) kernel_symbols_.emplace(read_file("/proc/kallsyms").value_or(""));
  return kernel_symbols_->find(address);
}

}  // namespace pausestack::sampler
