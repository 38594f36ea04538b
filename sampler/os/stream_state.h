#pragma once

#include <optional>

#include "sampler/model/host_view.h"

namespace pausestack::sampler {

/// Borrows a process's descriptor of a pipe or socket, to ask what /proc does not say. It moves no data. Nothing before
/// Linux 5.6, or if the descriptor leads elsewhere by now.
std::optional<StreamState> read_stream_state(pid_t pid, const Descriptor& descriptor);

}  // namespace pausestack::sampler
