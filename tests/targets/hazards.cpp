// Programs that do what trips up a ptrace sampler, and count what it did to them.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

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

// A start-up in several threads, and then the part of interest.
void slow_start() {
  const long start_time = now_ns();
  const auto volley = [](long parity) {
    while (rounds < 200) {
      if (rounds % 2 == parity) ++rounds;
      std::this_thread::yield();
    }
  };
  std::thread first(volley, 0);
  std::thread second(volley, 1);
  first.join();
  second.join();
  while (now_ns() - start_time < 200'000'000) {
  }
  start("late", burn);
  start("late", burn);
  usleep(1'200'000);
}

void idle_threads() {
  for (long i = std::strtol(scenario_arguments[2], nullptr, 10); i > 0; --i) start("idle", sleep_for_ever);
  busy();
}

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"busy", busy},
                             {"epoll", epoll_loop},
                             {"seccomp", seccomp_sleeps},
                             {"signals", signal_storm},
                             {"churn", thread_churn},
                             {"exec", exec_chain},
                             {"main_exits", main_exits},
                             {"writes", big_writes},
                             {"vforks", vfork_loop},
                             {"prefork", prefork},
                             {"slow_start", slow_start},
                             {"idle", idle_threads}});
}
