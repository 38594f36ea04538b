#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "sampler/model/host_view.h"

namespace pausestack::sampler {

struct TcpSocket {
  uint64_t inode = 0;         ///< 0 until it has been accepted.
  std::string local, remote;  ///< "127.0.0.1:5432".
  report::FarEnd far_end = report::FarEnd::kUnknown;
  /// Who sent data last. The kernel's clock cannot order what happens within a few milliseconds.
  enum class Last { kNobody, kWe, kThey, kBoth };
  Last last = Last::kNobody;
  Duration age{};                        ///< Of that.
  bool receives_short_messages = false;  ///< No more segments of data have come than have gone.
  bool is_connecting = false;
  /// Bytes that wait to be read, and to be acknowledged. For a listener, the connections that wait, and their limit.
  uint32_t receive_queue = 0, send_queue = 0;
};

/// Asks the kernel about the sockets in one process's network namespace. It never touches them.
class SocketDiagnosis {
 public:
  explicit SocketDiagnosis(pid_t pid);

  [[nodiscard]] std::optional<Socket> find_unix(uint64_t inode) const;
  /// `destination` is the address that it is connecting to, if it is.
  [[nodiscard]] SocketQueues find_unix_queues(uint64_t inode, const std::string& destination) const;
  /// Those that listen, are connected, or are connecting.
  [[nodiscard]] std::vector<TcpSocket> list_tcp() const;

 private:
  FileDescriptor netlink_;
};

}  // namespace pausestack::sampler
