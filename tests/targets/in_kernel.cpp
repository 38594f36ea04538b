// Programs whose threads run inside system calls that take a stop for a signal, and count what happened to them.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <vector>

#include "fuse.h"
#include "target.h"

using Clock = std::chrono::steady_clock;

std::array<int, 2> sockets;
std::atomic<long> short_sends;

// Counts the rounds that do not go as they would without a sampler.
template <typename Round>
void count_harm(Round goes_well) {
  long rounds = 0;
  long harmed = 0;
  ready();
  for (; !done; ++rounds) harmed += goes_well() || done ? 0 : 1;
  std::printf("{\"rounds\":%ld,\"harmed\":%ld}\n", rounds, harmed + short_sends);
}

void start_stream() {
  socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data());
  start("sender", [] {
    const std::vector<char> block(50'000);
    for (;;) short_sends += send(sockets[0], block.data(), block.size(), 0) == std::ssize(block) ? 0 : 1;
  });
}

void whole_messages() {
  start_stream();
  std::vector<char> message(2'000'000);
  count_harm([&] { return recv(sockets[1], message.data(), message.size(), MSG_WAITALL) == std::ssize(message); });
}

// Room to send wakes a receiver on the same socket for nothing, and a restart would begin its timeout afresh.
void restless_timeout() {
  start_stream();
  start("receiver", [] {
    std::array<char, 2000> block{};
    while (recv(sockets[1], block.data(), block.size(), 0) != 0) continue;
  });
  const timeval timeout{0, 200'000};
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  long rounds = 0;
  ready();
  for (char byte = 0; !done;) {
    if (recv(sockets[0], &byte, 1, 0) < 0 && errno == EAGAIN) ++rounds;
  }
  std::printf("{\"rounds\":%ld}\n", rounds);
}

void random_bytes() {
  const int source = open("/dev/urandom", O_RDONLY);
  std::vector<char> bytes(1 << 20);
  count_harm([&] { return read(source, bytes.data(), bytes.size()) == std::ssize(bytes); });
}

// Before Linux 6.6 any signal makes this fail, and undo its work.
void shared_segments() {
  count_harm([] {
    const int file = memfd_create("segment", 0);
    const bool is_allocated = fallocate(file, 0, 0, 16 << 20) == 0;
    close(file);
    return is_allocated;
  });
}

// Asks a file system that fails every request which the kernel says was interrupted.
void remote_files() {
  const Fuse fuse;
  if (!fuse) return ready();
  start("server", [&] { fuse.serve(); });
  count_harm([] {
    struct stat status {};
    return stat("mount", &status) == 0;
  });
}

// Filling a mapping takes far longer than a stop is usually waited for.
void long_call() {
  constexpr size_t kSize = 200 << 20;
  Clock::duration in_call{};
  ready();
  const Clock::time_point start = Clock::now();
  while (!done) {
    const Clock::time_point before = Clock::now();
    void* const memory = mmap(nullptr, kSize, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);  // @long
    in_call += Clock::now() - before;
    munmap(memory, kSize);
    spin_us(10'000);
  }
  std::printf("{\"share\":%f}\n", std::chrono::duration<double>(in_call) / (Clock::now() - start));
}

FRAME int dive(int depth, void (*at_bottom)()) {
  std::array<volatile char, 8000> padding{};
  if (depth == 0) at_bottom();
  return depth == 0 ? 0 : dive(depth - 1, at_bottom) + padding[0];
}

void deep_in_calls() { dive(100, random_bytes); }

void deep_sleepers() {
  for (int i = 0; i < 40; ++i) start("sleeper", [] { dive(500, sleep_for_ever); });
  wait_for_sleepers();
  ready();
  sleep_for_ever();
}

void ring_poller() {
  io_uring_params parameters{};
  parameters.flags = IORING_SETUP_SQPOLL;
  parameters.sq_thread_idle = 100'000;
  const long ring = syscall(SYS_io_uring_setup, 4, &parameters);
  if (ring < 0) std::puts("no io_uring");
  syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, nullptr, 0);
  ready();
  sleep_for_ever();
}

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"waitall", whole_messages},
                             {"timeout", restless_timeout},
                             {"urandom", random_bytes},
                             {"fallocate", shared_segments},
                             {"fuse", remote_files},
                             {"long", long_call},
                             {"deep", deep_in_calls},
                             {"sleepers", deep_sleepers},
                             {"ring", ring_poller}});
}
