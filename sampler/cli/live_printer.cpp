#include "sampler/cli/live_printer.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <climits>
#include <sstream>
#include <utility>

#include "report/views/sample_view.h"

namespace pausestack::sampler {

void LivePrinter::add(const report::PauseChanges& changes) {
  constexpr size_t kMostPending = 16 << 20;
  ++count_;
  if (pending_.size() > kMostPending) {
    ++skipped_;
    return;
  }
  places_.update();
  std::ostringstream text;
  report::print_changes(text, places_, count_, changes, look_);
  pending_ = take_rest() + text.str();
}

bool LivePrinter::flush() {
  size_t written = 0;
  bool is_open = true;
  for (pollfd room{STDOUT_FILENO, POLLOUT, 0}; is_open && written < pending_.size() && poll(&room, 1, 0) > 0;) {
    const ssize_t size =
        write(STDOUT_FILENO, &pending_[written], std::min<size_t>(pending_.size() - written, PIPE_BUF));
    is_open = size >= 0 || errno == EAGAIN;
    written += std::max<ssize_t>(size, 0);
  }
  pending_.erase(0, written);
  return is_open;
}

std::string LivePrinter::take_rest() {
  if (skipped_ > 0)
    pending_ += fmt::format("\n[{} samples are recorded but not shown: the output was not read in time]\n",
                            std::exchange(skipped_, 0));
  return std::exchange(pending_, {});
}

}  // namespace pausestack::sampler
