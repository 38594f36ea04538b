#pragma once

#include <map>
#include <optional>
#include <string>

#include "sampler/os/sockets.h"
#include "sampler/target/program.h"
#include "sampler/waits/descriptor_index.h"
#include "sampler/waits/wait_probe.h"

namespace pausestack::sampler {

/// Completes waits with what is too slow to find on the sampling schedule: socket addresses, poll sets, and the other
/// processes that are involved.
class WaitResolver {
 public:
  report::Wait resolve(WaitEvidence evidence, const Program& program, pid_t tid);

 private:
  struct Network {
    std::optional<UnixSockets> unix_sockets;
    Sockets inet_sockets;
    Ration ration{std::chrono::milliseconds(50)};
  };
  struct PollSet {
    std::vector<int> fds;
    std::string text;
    Ration ration{std::chrono::milliseconds(200)};
  };

  std::vector<pid_t> resolve_descriptor(WaitEvidence& evidence, const Program& program, pid_t tid);
  Socket find_socket(const OpenFile& file, const std::string& link);
  std::string describe_set(const WaitEvidence& evidence, pid_t tid);

  DescriptorIndex descriptors_;
  std::map<std::string, Network> networks_;
  std::map<pid_t, PollSet> poll_sets_;
};

/// What a library function on the stack says about a futex whose layout is not known. kFutex if it says nothing.
report::WaitKind wait_kind_from_function(std::string_view function);

}  // namespace pausestack::sampler
