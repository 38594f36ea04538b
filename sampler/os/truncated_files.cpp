#include "sampler/os/truncated_files.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

namespace pausestack::sampler {

namespace {

void map_zero_page(int signal, siginfo_t* info, void* /*context*/) {
  const auto size = static_cast<uintptr_t>(getpagesize());
  void* const page = static_cast<char*>(info->si_addr) - reinterpret_cast<uintptr_t>(info->si_addr) % size;
  if (info->si_code != BUS_ADRERR ||
      mmap(page, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    _exit(128 + signal);
  }
}

}  // namespace

void survive_truncated_files() {
  struct sigaction action {};
  action.sa_sigaction = map_zero_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace pausestack::sampler
