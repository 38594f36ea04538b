#pragma once

#include <string>
#include <vector>

#include "sampler/live/pause/capture.h"

namespace pausestack::sampler {

/// Whether the stop found the thread on its way out of a call that will not be made again.
bool has_returned_from_call(Capture& capture);

/// Counts what stops have done to calls and cannot be undone: a transfer that returns early with part of its bytes, and
/// a call that fails with EINTR and is not known to be safe to make again.
class CallDamage {
 public:
  /// Whether this stop has done either.
  bool check(Capture& capture);
  void add_notes(std::vector<std::string>& notes) const;

 private:
  struct Count {
    uint64_t calls = 0;
    std::string first;

    void add(const SystemCall& call, pid_t tid);
  };

  Count cut_short_, failed_;
};

}  // namespace pausestack::sampler
