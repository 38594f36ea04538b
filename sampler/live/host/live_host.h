#pragma once

#include <map>
#include <optional>

#include "sampler/live/host/descriptor_index.h"
#include "sampler/live/host/network.h"
#include "sampler/live/host/processors.h"
#include "sampler/live/perf/start_log.h"
#include "sampler/os/cgroups.h"
#include "sampler/os/kernel_symbols.h"

namespace pausestack::sampler {

/// The surroundings of live processes, from /proc and netlink. It moves no data through their descriptors.
class LiveHost final : public HostView {
 public:
  std::string command_line(pid_t pid) override;
  report::PathCheck path_check(const Program& program) override;
  report::PathCheck path_check(pid_t pid) override;
  ThreadSearch find_thread(const Waiter& waiter, pid_t inner_tid) override;
  bool maps_same_file(pid_t tid, const Mapping& mapping) override;
  Duration age(pid_t pid) override;
  std::vector<pid_t> children(const Waiter& waiter, ChildSet which) override;
  std::vector<pid_t> siblings(const Waiter& waiter) override;
  Descriptor descriptor(const Waiter& waiter, int fd) override;
  bool is_fifo(const Waiter& waiter, int fd) override;
  std::vector<int> epoll_members(const Waiter& waiter, int fd) override;
  std::optional<Socket> socket(const Waiter& waiter, const Descriptor& descriptor) override;
  SocketQueues socket_queues(const Waiter& waiter, const Descriptor& descriptor,
                             const std::string& destination) override;
  std::optional<StreamState> stream_state(const Waiter& waiter, const Descriptor& descriptor) override;
  std::optional<FilePosition> file_position(const Waiter& waiter, int fd) override;
  std::string working_directory(const Waiter& waiter) override;
  std::vector<Mount> mounts(const Waiter& waiter) override;
  std::vector<pid_t> fuse_servers(const Mount& mount) override;
  std::vector<pid_t> fault_servers() override;
  Access far_access(const Waiter& waiter, int fd) override;
  std::vector<pid_t> users_of(const std::string& link, Access access) override;
  std::vector<pid_t> lock_holders(const Waiter& waiter, const Descriptor& file, const FileLock& wanted) override;
  std::vector<CpuLimit> cpu_limits(const Program& program) override;
  std::optional<Duration> throttled_time(const CpuLimit& limit) override;
  std::optional<report::Survey> survey(const Program& program, const SurveyExtras& extras) override;
  std::string_view kernel_function(uint64_t address) override;
  void catch_up() override;
  void release_unused() override;

 private:
  struct KnownNetwork {
    explicit KnownNetwork(pid_t first_user) : network(first_user) {}

    Network network;
    pid_t user = 0;  // The thread for which it was last used.
  };

  // By cgroup, as a server's workers all have the same.
  template <typename Limit>
  class KnownLimits {
   public:
    using Reader = std::optional<Limit> (*)(std::span<const CgroupFolder>);
    std::optional<Limit> of(std::span<const CgroupFolder> cgroups, Reader read) {
      constexpr size_t kMostCgroups = 256;
      if (cgroups.empty()) return std::nullopt;
      if (known_.size() > kMostCgroups) known_.clear();
      Known& known = known_[cgroups.back().directory];
      if (known.reading.allows()) known.reading.run([&] { known.limit = read(cgroups); });
      return known.limit;
    }

   private:
    struct Known {
      std::optional<Limit> limit;
      RateLimit reading{std::chrono::milliseconds(50)};
    };
    std::map<std::string, Known> known_;
  };

  struct KnownListener {
    std::vector<pid_t> users;
    RateLimit search{std::chrono::milliseconds(100)};
  };

  const std::vector<pid_t>& users_of_listener(uint64_t inode);
  Network& network_of(pid_t tid);
  void survey_descriptors(pid_t pid, bool with_locks, report::Survey& survey);
  void survey_sockets(pid_t pid, std::span<const uint64_t> inodes, report::Survey& survey);
  report::Starts count_starts(pid_t pid);

  std::optional<KernelSymbols> kernel_symbols_;
  std::optional<std::unique_ptr<StartLog>> start_log_;  // Null if it could not be opened.
  DescriptorIndex descriptors_;
  OwnLoad own_load_;
  std::map<std::string, KnownNetwork> networks_;  // By namespace.
  std::map<uint64_t, KnownListener> listeners_;   // By inode.
  KnownLimits<report::MemoryLimit> memory_limits_;
  KnownLimits<report::DiskLimit> disk_limits_;
};

}  // namespace pausestack::sampler
