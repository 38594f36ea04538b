#pragma once

#include <map>
#include <optional>
#include <string>

#include "sampler/os/sockets.h"
#include "sampler/waits/descriptor_index.h"
#include "sampler/waits/wait_probe.h"

namespace pausestack::sampler {

struct Waiter {
  pid_t pid, tid;
  bool has_inner_ids;  ///< It is in a pid namespace of its own.
};

/// Completes waits with what is too slow to find on the sampling schedule: socket addresses, poll sets, and the other
/// processes that are involved.
class WaitResolver {
 public:
  report::Wait resolve(WaitEvidence evidence, const Waiter& waiter);

 private:
  struct Network {
    std::optional<UnixSockets> unix_sockets;
    Sockets inet_sockets;
    Ration ration{std::chrono::milliseconds(50)};
  };
  struct PollSet {
    int epoll = -1;
    std::vector<int> members;  // Of that epoll, which may have very many.
    Ration listing;
    PolledSet described;
    std::string text;
    Ration ration{std::chrono::milliseconds(200)};
  };

  std::vector<pid_t> resolve_descriptor(WaitEvidence& evidence, const Waiter& waiter);
  Socket find_socket(const OpenFile& file, const std::string& link);
  std::string describe_set(const WaitEvidence& evidence, pid_t tid);

  DescriptorIndex descriptors_;
  std::map<std::string, Network> networks_;
  std::map<pid_t, PollSet> poll_sets_;
};

/// What a library function on the stack says about a futex whose layout is not known. kFutex if it says nothing.
report::WaitKind wait_kind_from_function(std::string_view function);

}  // namespace pausestack::sampler
