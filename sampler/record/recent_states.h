#pragma once

#include <vector>

#include "sampler/model/snapshot.h"

namespace pausestack::sampler {

/// The states that a running thread's last few samples found. A loop that makes no progress keeps coming back to the
/// same ones, and work does not.
class RecentStates {
 public:
  /// Whether the snapshot's registers and the top of its stack are among them. It then is.
  bool add(const ThreadSnapshot& thread);

 private:
  std::vector<size_t> hashes_;
};

}  // namespace pausestack::sampler
