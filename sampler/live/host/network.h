#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "sampler/os/socket_diagnosis.h"
#include "sampler/os/sockets.h"

namespace pausestack::sampler {

/// The sockets of one network namespace. Listing them is slow, so a list serves for a while.
class Network {
 public:
  /// `tid` is any thread in the namespace.
  explicit Network(pid_t tid) : diagnosis_(tid) {}

  [[nodiscard]] std::optional<Socket> unix_socket(uint64_t inode) const { return diagnosis_.find_unix(inode); }
  std::optional<Socket> inet_socket(pid_t tid, uint64_t inode);

  [[nodiscard]] SocketQueues unix_queues(uint64_t inode, const std::string& destination) const {
    return diagnosis_.find_unix_queues(inode, destination);
  }
  SocketQueues tcp_queues(uint64_t inode);

  /// Adds what a process's sockets say. Returns, for each of the survey's peers, the inode at the far end of an
  /// unanswered connection; 0 if there is none here.
  std::vector<uint64_t> survey_sockets(pid_t tid, std::span<const uint64_t> inodes, report::Survey& survey);

 private:
  void refresh_tcp_sockets();
  [[nodiscard]] const TcpSocket* far_end_of(const TcpSocket& near) const;
  void order_ties(pid_t tid, std::span<const uint64_t> inodes);

  SocketDiagnosis diagnosis_;
  Sockets inet_sockets_;
  RateLimit inet_listing_{std::chrono::milliseconds(50)};
  std::unordered_multimap<uint64_t, TcpSocket> tcp_sockets_;  // By inode.
  RateLimit tcp_listing_{std::chrono::milliseconds(20)};
  bool are_modes_outdated_ = true;  // Those in `inet_sockets_`, against `tcp_sockets_`.
};

/// How many TCP connections have been refused or have timed out in the namespace of a process.
std::optional<uint64_t> count_failed_connects(pid_t pid);

}  // namespace pausestack::sampler
