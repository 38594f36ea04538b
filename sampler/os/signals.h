#pragma once

#include <csignal>
#include <optional>

#include "sampler/model/clock.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

/// Keeps signals from acting on us while it lives, in the calling thread and all that it starts, so that none ends or
/// stops us with the target held. They are read here instead.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  /// Waits for a signal, for one of two descriptors to be readable, or for the timeout.
  std::optional<int> wait(std::pair<int, int> others, Duration timeout);

  /// Whether it asks us to stop, as Ctrl-Z does.
  static bool suspends(int signal) { return signal == SIGTSTP || signal == SIGTTIN; }
  /// Stops us as Ctrl-Z would have, and returns when we are continued.
  static void suspend();

 private:
  sigset_t before_{};
  FileDescriptor fd_;
};

}  // namespace pausestack::sampler
