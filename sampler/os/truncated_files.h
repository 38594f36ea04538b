#pragma once

namespace pausestack::sampler {

/// Makes a mapped file that is cut short under us, as `cp` does to its destination, read as zeros instead of killing
/// us.
void survive_truncated_files();

}  // namespace pausestack::sampler
