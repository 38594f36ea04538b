#include "sampler/cli/top.h"

#include <unistd.h>

namespace pausestack::cli {
void check_terminal_for_top() {}
void run_top(sampler::Session&, const sampler::RecordingFile&, const Options&, pid_t) {}
}  // namespace pausestack::cli
