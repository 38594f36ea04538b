// Programs that do what trips up a ptrace sampler, and count what it did to them.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <vector>

#include "target.h"

std::atomic<long> received, harmed, rounds;

void print_counts(long lost = 0) {
  std::printf("{\"rounds\":%ld,\"harmed\":%ld,\"lost\":%ld}\n", rounds.load(), harmed.load(), lost);
}

FRAME void burn() {
  while (!done) spin_us(100);  // @burn
}

void busy() {
  ready();
  burn();
  print_counts();
}

// Is for ever entering a call that a stop would end with EINTR.
void epoll_loop() {
  const int epoll = epoll_create1(0);
  epoll_event event{};
  prctl(PR_SET_TIMERSLACK, 1);
  ready();
  for (const timespec moment{0, 30'000}; !done; ++rounds) {
    spin_us(30);
    if (syscall(SYS_epoll_pwait2, epoll, &event, 1, &moment, nullptr, 0) < 0 && errno == EINTR && !done) ++harmed;
  }
  print_counts();
}

// It has enough entries to run for half a millisecond, after its timeout too.
void wide_polls() {
  constexpr int kTimeoutMs = 300;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const pollfd entry{epoll_create1(0), POLLIN, 0};
  std::vector<pollfd> entries;
  for (long took = 0; took < 500'000 && entries.size() + 200 < files.rlim_cur;) {
    entries.insert(entries.end(), 200, entry);
    const long start = now_ns();
    poll(entries.data(), entries.size(), 0);
    took = now_ns() - start;
  }
  ready();
  for (; !done; ++rounds) {
    const long start = now_ns();
    poll(entries.data(), entries.size(), kTimeoutMs);
    if (now_ns() - start >= 2L * kTimeoutMs * 1'000'000) ++harmed;
  }
  print_counts();
}

// Takes one core in real time, with a child that then neither preempts it nor is preempted.
pid_t share_core_with(void (*rival)()) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  const sched_param lowest{1};
  if (sched_setscheduler(0, SCHED_FIFO, &lowest) != 0) std::abort();
  const pid_t child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  rival();
  _exit(0);
}

int socket_with_timeout(long microseconds) {
  int ends[2];
  const timeval limit{0, microseconds};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 ||
      setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0)
    std::abort();
  return ends[0];
}

// Times out again and again, and for half the time then queues behind another process.
void queued_timeouts() {
  share_core_with([] {
    for (;; usleep(100'000)) spin_us(100'000);
  });
  const int socket = socket_with_timeout(12'000);
  ready();
  for (char byte = 0; !done;) recv(socket, &byte, 1, 0);  // @queued
}

// On SIGTERM, makes one call that times out after 2 ms, and then queues until its rival is killed.
void queued_once() {
  const int socket = socket_with_timeout(2000);
  static int start[2];
  if (pipe(start) != 0) std::abort();
  const pid_t rival = share_core_with([] {
    char byte = 0;
    if (read(start[0], &byte, 1) == 1) spin_us(30'000'000);
  });
  const auto sleeps = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  std::printf("%d ", rival);
  ready();
  while (!done) usleep(1000);
  char byte = 0;
  if (write(start[1], &byte, 1) != 1) std::abort();
  const long before = sleeps();
  const bool has_timed_out = recv(socket, &byte, 1, 0) < 0 && errno == EAGAIN;
  std::printf("{\"timed_out\":%d,\"sleeps\":%ld}\n", has_timed_out ? 1 : 0, sleeps() - before);
}

// Dies if a sleep is ever resumed through restart_syscall.
void seccomp_sleeps() {
  std::array<sock_filter, 4> rules = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    std::abort();
  ready();
  for (; !done; ++rounds) {
    spin_us(20);
    usleep(20);
  }
  print_counts();
}

// Real-time signals queue, so every one that is sent must arrive, once.
void signal_storm() {
  std::signal(SIGRTMIN, [](int /*signal*/) { ++received; });
  ready();
  for (; !done; ++rounds) {
    if (raise(SIGRTMIN) != 0) std::abort();
  }
  print_counts(rounds - received);
}

void thread_churn() {
  ready();
  while (!done) {
    std::vector<std::thread> threads;
    threads.reserve(8);
    for (int i = 0; i < 8; ++i) threads.emplace_back(spin_us, 50);
    for (std::thread& thread : threads) thread.join();
    rounds += 8;
  }
  print_counts();
}

// Execs itself from a side thread while others run, as many times as its second argument says.
void exec_chain() {
  const long left = std::strtol(scenario_arguments[2], nullptr, 10);
  if (scenario_arguments[3] == nullptr) ready();
  if (left == 0) return print_counts();
  start("bystander", burn);
  start("bystander", burn);
  start("execer", [left] {
    std::array<char, 24> count{};
    std::snprintf(count.data(), count.size(), "%ld", left - 1);
    spin_us(1000);
    execl("/proc/self/exe", "hazards", "exec", count.data(), "again", nullptr);
  });
  burn();
}

void main_exits() {
  start("survivor", burn);
  ready();
  pthread_exit(nullptr);
}

void big_writes() {
  static std::array<char, 1 << 20> block;
  static int ends[2];
  if (pipe(ends) != 0) std::abort();
  start("drain", [] {
    static std::array<char, 1 << 16> buffer;
    while (read(ends[0], buffer.data(), buffer.size()) > 0) {
    }
  });
  ready();
  for (; !done; ++rounds) {
    if (write(ends[1], block.data(), block.size()) != static_cast<ssize_t>(block.size()) && !done) ++harmed;
  }
  print_counts();
}

// Spends its time between vfork and the child's exit, where a stop never comes.
void vfork_loop() {
  ready();
  for (; !done; ++rounds) {
    spin_us(50);
    const pid_t child = vfork();  // NOLINT
    if (child == 0) _exit(usleep(rounds % 50 == 0 ? 50'000 : 50));
    waitpid(child, nullptr, 0);
  }
  print_counts();
}

FRAME void serve() {
  burn();
  _exit(0);
}

// Has one worker at the start, and another from SIGUSR1 on.
void prefork() {
  std::signal(SIGUSR1, [](int /*signal*/) {
    if (fork() == 0) serve();
  });
  if (fork() == 0) serve();
  ready();
  while (!done) pause();
}

FRAME void start_up() {
  spin_us(100'000);
  KEEP_FRAME();
}

void slow_start() {
  start_up();
  start("late", burn);
  start("late", burn);
  sleep_for_ever();
}

void short_job() {
  start("worker", burn);
  start("worker", burn);
  usleep(1'000'000);
}

// Sleeps below a page that nobody will ever supply, so that a read of its stack never returns.
void unreadable_stack() {
  constexpr size_t kSize = 64 << 10;
  auto* const memory =
      static_cast<char*>(mmap(nullptr, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto faults = static_cast<int>(syscall(SYS_userfaultfd, 0));
  uffdio_api api{};
  api.api = UFFD_API;
  std::memset(memory, 1, kSize);
  uffdio_register range{{reinterpret_cast<uintptr_t>(memory), 2 * kSize}, UFFDIO_REGISTER_MODE_MISSING, 0};
  if (ioctl(faults, UFFDIO_API, &api) != 0 || ioctl(faults, UFFDIO_REGISTER, &range) != 0) std::puts("no userfaultfd");
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {memory, 0, kSize};
  makecontext(
      &context,
      [] {
        ready();
        sleep_for_ever();
      },
      0);
  setcontext(&context);
}

void idle_threads() {
  for (long i = std::strtol(scenario_arguments[2], nullptr, 10); i > 0; --i) start("idle", sleep_for_ever);
  busy();
}

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"busy", busy},
                             {"epoll", epoll_loop},
                             {"polls", wide_polls},
                             {"timeouts", queued_timeouts},
                             {"timeout", queued_once},
                             {"seccomp", seccomp_sleeps},
                             {"signals", signal_storm},
                             {"churn", thread_churn},
                             {"exec", exec_chain},
                             {"main_exits", main_exits},
                             {"writes", big_writes},
                             {"vforks", vfork_loop},
                             {"prefork", prefork},
                             {"slow_start", slow_start},
                             {"short_job", short_job},
                             {"unreadable", unreadable_stack},
                             {"idle", idle_threads}});
}
