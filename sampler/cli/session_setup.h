#pragma once

#include "sampler/cli/options.h"
#include "sampler/cli/session.h"

namespace pausestack::cli {

/// What the command line asks of one session. `launch` is null for an attach. Throws std::runtime_error if the target
/// cannot be found or sampled.
sampler::SessionOptions session_options(const Options& options, const sampler::Launch* launch);

}  // namespace pausestack::cli
