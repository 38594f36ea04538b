#include "sampler/os/signals.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>

namespace pausestack::sampler {
Signals::Signals() {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGWINCH}) {
    // Under nohup, a hang-up is not meant to end us.
    struct sigaction action {};
    if (signal != SIGHUP || (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN))
      sigaddset(&handled, signal);
  }
  fd_ = FileDescriptor(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  for (const int signal : {SIGCHLD, SIGCONT, SIGTTOU}) sigaddset(&handled, signal);
  pthread_sigmask(SIG_BLOCK, &handled, &before_);
  // An ignored SIGCHLD would not be sent when a thread stops, and would take the command's status away.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

Signals::~Signals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

std::optional<int> Signals::wait(std::pair<int, int> others, Duration timeout) {
  std::array<pollfd, 3> events = {{{fd_.get(), POLLIN, 0}, {others.first, POLLIN, 0}, {others.second, POLLIN, 0}}};
  const timespec left = to_timespec(timeout);
  ppoll(events.data(), events.size(), &left, nullptr);
  signalfd_siginfo info{};
  return read(fd_.get(), &info, sizeof info) == sizeof info ? std::optional(static_cast<int>(info.ssi_signo))
                                                            : std::nullopt;
}

void Signals::suspend() {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  static_cast<void>(raise(SIGTSTP));
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace pausestack::sampler
