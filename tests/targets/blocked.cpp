// One thread in each call that a ptrace stop would end early, restart or hide, under awkward stacks.
#include <alloca.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>

#include <array>

#include "target.h"

constexpr int kSeconds = 3;
constexpr size_t kHuge = 8 << 20;
char huge[kHuge];
timespec timeout{kSeconds, 0};
std::atomic<int> blocked, ended, disturbed;
// The two threads that sleep while they prepare their call, and so look blocked before they are.
std::atomic<int> unprepared = 2;

int socket_with(int option, int value = 0, size_t unread = 0) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  const timeval limit{kSeconds, 0};
  if (option == SO_RCVLOWAT) setsockopt(ends[0], SOL_SOCKET, option, &value, sizeof value);
  if (option == SO_RCVTIMEO) setsockopt(ends[0], SOL_SOCKET, option, &limit, sizeof limit);
  send(ends[1], huge, unread, 0);
  return ends[0];
}

int terminal_with(cc_t least, cc_t tenths) {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  std::array<char, 64> name{};
  unlockpt(master);
  ptsname_r(master, name.data(), name.size());
  const int fd = open(name.data(), O_RDWR | O_NOCTTY);
  termios settings{};
  cfmakeraw(&settings);
  settings.c_cc[VMIN] = least;
  settings.c_cc[VTIME] = tenths;
  tcsetattr(fd, TCSANOW, &settings);
  if (least > 0 && (write(master, "x", 1) != 1 || usleep(50'000) != 0)) std::abort();
  if (least > 0) --unprepared;
  return fd;
}

int lingering_socket() {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(server, generic, size) != 0 || listen(server, 1) != 0 || getsockname(server, generic, &size) != 0 ||
      connect(fd, generic, size) != 0)
    std::abort();
  while (send(fd, huge, kHuge, MSG_DONTWAIT) > 0) usleep(20'000);
  const linger wait{1, kSeconds};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &wait, sizeof wait);
  --unprepared;
  return fd;
}

int pipe_end(int which) {
  int ends[2];
  return pipe(ends) == 0 ? ends[which] : -1;
}

const int semaphores = semget(IPC_PRIVATE, 1, 0600);
sembuf take{0, -1, 0};

long wait_for_signal(const timespec* limit) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGRTMIN);
  return sigtimedwait(&signals, nullptr, limit);
}

long wait_for_aio(long call) {
  aio_context_t context = 0;
  io_event event{};
  syscall(SYS_io_setup, 1, &context);
  return syscall(call, context, 1, 1, &event, &timeout, nullptr);
}

long wait_for_ring() {
  io_uring_params parameters{};
  const long ring = syscall(SYS_io_uring_setup, 1, &parameters);
  return ring < 0 ? pause() : syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, nullptr, 0);
}

long receive_many() {
  iovec space{huge, 1};
  std::array<mmsghdr, 2> messages{};
  for (mmsghdr& message : messages) {
    message.msg_hdr.msg_iov = &space;
    message.msg_hdr.msg_iovlen = 1;
  }
  return recvmmsg(socket_with(0, 0, 1), messages.data(), messages.size(), 0, nullptr);
}

long lock_twice() {
  flock(open(".", O_RDONLY), LOCK_EX);
  return flock(open(".", O_RDONLY), LOCK_EX);
}

// On aarch64, a leaf that is reached by a pointer and a tail call has no known caller.
long send_a_file() {
  const long sent = sendfile(socket_with(0), open("/bin/bash", O_RDONLY), nullptr, kHuge);
  KEEP_FRAME();
  return sent;
}

epoll_event event;

struct Call {
  const char* name;
  bool times_out;
  long (*make)();
};

// clang-format off
const std::array<Call, 26> kCalls = {{
    {"epoll_wait", false, []() -> long { return epoll_wait(epoll_create1(0), &event, 1, -1); }},
    {"epoll_timed", true, []() -> long { return epoll_pwait(epoll_create1(0), &event, 1, kSeconds * 1000, nullptr); }},
    {"semop", false, []() -> long { return semop(semaphores, &take, 1); }},
    {"semtimedop", true, []() -> long { return semtimedop(semaphores, &take, 1, &timeout); }},
    {"sigwaitinfo", false, [] { return wait_for_signal(nullptr); }},
    {"sigtimedwait", true, [] { return wait_for_signal(&timeout); }},
    {"recv_timed", true, [] { return recv(socket_with(SO_RCVTIMEO), huge, 1, 0); }},
    {"io_getevents", true, [] { return wait_for_aio(SYS_io_getevents); }},
    {"io_pgetevents", true, [] { return wait_for_aio(SYS_io_pgetevents); }},
    {"io_uring", false, wait_for_ring},
    {"write_pipe", false, [] { return write(pipe_end(1), huge, kHuge); }},
    {"write_socket", false, [] { return write(socket_with(0), huge, kHuge); }},
    {"write_pty", false, [] { return write(terminal_with(0, 0), huge, kHuge); }},
    {"sendfile", false, send_a_file},
    {"waitall", false, [] { return recv(socket_with(0, 0, 1), huge, 2, MSG_WAITALL); }},
    {"low_water", false, [] { return recv(socket_with(SO_RCVLOWAT, 8, 1), huge, 8, 0); }},
    {"recvmmsg", false, receive_many},
    {"tty_min", false, [] { return read(terminal_with(4, 0), huge, 4); }},
    {"tty_time", true, [] { return read(terminal_with(0, kSeconds * 10), huge, 4); }},
    {"linger", true, []() -> long { return close(lingering_socket()); }},
    {"nanosleep", true, []() -> long { return nanosleep(&timeout, nullptr); }},
    {"poll", true, []() -> long { return poll(nullptr, 0, kSeconds * 1000); }},
    {"select", true, []() -> long { return pselect(0, nullptr, nullptr, nullptr, &timeout, nullptr); }},
    {"pause", false, []() -> long { return pause(); }},
    {"flock", false, lock_twice},
    {"read", false, [] { return read(pipe_end(0), huge, 1); }},
}};
// clang-format on

// Leaves frames that look live on the part of the stack that `with_alloca` will not write.
FRAME void litter(int depth) {
  if (depth > 0) litter(depth - 1);
  KEEP_FRAME();
}

FRAME void make_call(const Call& call) {
  ++blocked;
  const long start = now_ns();
  call.make();  // @call
  const double seconds = static_cast<double>(now_ns() - start) / 1e9;
  if (!call.times_out || seconds < kSeconds - 0.05 || seconds > 2 * kSeconds) {
    std::printf("%s returned after %f s\n", call.name, seconds);
    ++disturbed;
  }
  ++ended;
}

FRAME void with_alloca(const Call& call, size_t size) {
  void* untouched = alloca(size);
  asm volatile("" : : "r"(untouched) : "memory");
  make_call(call);  // @alloca
  KEEP_FRAME();
}

FRAME void with_buffer(const Call& call) {
  char untouched[2048];
  asm volatile("" : : "r"(untouched) : "memory");
  with_alloca(call, 3000 + 16 * std::strlen(call.name));  // @buffer
  KEEP_FRAME();
}

FRAME void thread_main(const Call& call) {
  litter(400);
  with_buffer(call);  // @thread
  KEEP_FRAME();
}

void all_calls() {
  int timed = 0;
  for (const Call& call : kCalls) {
    timed += call.times_out ? 1 : 0;
    start(call.name, [&call] { thread_main(call); });
  }
  while (blocked < static_cast<int>(kCalls.size()) || unprepared > 0) usleep(1000);
  wait_for_sleepers();
  ready();
  while (ended < timed && !done) usleep(10'000);
  // From here on no thread runs until SIGTERM comes.
  const sigset_t before = block_sigterm();
  std::puts("timed out");
  std::fflush(stdout);
  while (!done) sigsuspend(&before);
  std::printf("{\"disturbed\":%d,\"calls\":%zu}\n", disturbed.load(), kCalls.size());
}

FRAME void vfork_parent() {
  ready();
  // NOLINTNEXTLINE(bugprone-unsafe-functions)
  if (vfork() == 0) {  // @vfork
    sleep_for_ever();  // NOLINT
  }
}

int main(int /*argc*/, char** argv) {
  // The set is removed by a child, since we may be killed.
  const int alive = pipe_end(0);
  if (fork() == 0) {
    setsid();
    close(alive + 1);
    _exit(read(alive, huge, 1) >= 0 && semctl(semaphores, 0, IPC_RMID) == 0 ? 0 : 1);
  }
  return run_scenario(argv, {{"calls", all_calls}, {"vfork", vfork_parent}});
}
