#pragma once

#include <map>
#include <string>

#include "sampler/model/clock.h"
#include "sampler/resolve/blocked_call.h"

namespace pausestack::sampler {

/// Puts the descriptors that a thread polls into words. That is slow, and an event loop asks at every pause, so each
/// thread's last answer serves for a while.
class PollSets {
 public:
  explicit PollSets(HostView& host) : host_(host) {}

  std::string describe(const BlockedCall& call, const Waiter& waiter);

 private:
  struct Known {
    std::optional<int> epoll;
    std::vector<int> members;  // Of that epoll, which may have very many.
    RateLimit listing;
    PolledSet described;
    std::string text;
    RateLimit describing{std::chrono::milliseconds(200)};
  };

  PolledSet members_of(int epoll, const Waiter& waiter, Known& known);
  std::string text_of(const PolledSet& polled, const Waiter& waiter);

  HostView& host_;
  std::map<pid_t, Known> by_thread_;
};

}  // namespace pausestack::sampler
