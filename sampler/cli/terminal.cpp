#include "sampler/cli/terminal.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "sampler/os/fields.h"

namespace pausestack::cli {

bool is_under_sudo() { return geteuid() == 0 && std::getenv("SUDO_UID") != nullptr; }

report::Look stdout_look(bool all_frames) {
  report::Look look{.all_frames = all_frames, .needs_sudo = is_under_sudo()};
  winsize size{};
  look.cuts = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
  if (!look.cuts) return look;
  const char* const no_color = std::getenv("NO_COLOR");
  const char* const terminal = std::getenv("TERM");
  look.color =
      (no_color == nullptr || *no_color == '\0') && (terminal == nullptr || std::string_view(terminal) != "dumb");
  if (size.ws_col > 0) look.width = std::max<size_t>(size.ws_col, 80);
  return look;
}

void tell(std::string_view text) {
  std::string message = "pausestack: ";
  sampler::for_each_line(text, [&](std::string_view line) { message += report::printable(line) + '\n'; });
  std::cerr << message;
}

bool ProgressLine::refresh() {
  const sampler::Duration elapsed = source_.elapsed().value_or(sampler::Duration());
  pollfd room{STDERR_FILENO, POLLOUT, 0};
  if (elapsed < std::chrono::milliseconds(500) || tcgetpgrp(STDERR_FILENO) != getpgrp() || poll(&room, 1, 0) <= 0)
    return true;
  std::cerr << fmt::format("\r{}{} pauses in {}{}; Ctrl-C reports now\x1b[K", source_.pauses(),
                           plan_.pauses ? fmt::format(" of {}", *plan_.pauses) : "", report::duration_text(elapsed),
                           plan_.duration ? " of " + report::duration_text(*plan_.duration) : "");
  is_shown_ = true;
  return true;
}

void ProgressLine::erase() {
  if (std::exchange(is_shown_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace pausestack::cli
