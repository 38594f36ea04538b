#pragma once

// What the C++ targets share. Each takes the name of a scenario, prints "ready" once it is in it, and on SIGTERM
// prints what it measured as JSON.
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <thread>

#define FRAME __attribute__((noinline))
// After a call, keeps it from becoming a jump.
#define KEEP_FRAME() asm volatile("")

inline std::atomic<bool> done = false;

inline void ready() {
  std::puts("ready");
  std::fflush(stdout);
}

/// Under Yama, a child does not inherit its parent's leave to be traced.
inline pid_t fork_traceable() {
  const pid_t child = fork();
  if (child == 0) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  return child;
}

inline long now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

inline void spin_us(long us) {
  for (const long end = now_ns() + us * 1000; now_ns() < end;) {
  }
}

[[noreturn]] inline void sleep_for_ever() {
  for (;;) pause();
}

/// Returns once no other thread has been seen running for a while.
inline void wait_for_sleepers() {
  for (int quiet = 0; quiet < 10; usleep(1000)) {
    int running = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string stat;
      std::getline(std::ifstream(task.path() / "stat"), stat);
      running += stat.find(") R ") != std::string::npos ? 1 : 0;
    }
    quiet = running > 1 ? 0 : quiet + 1;
  }
}

/// Returns the mask as it was.
inline sigset_t block_sigterm() {
  sigset_t term;
  sigset_t before;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &term, &before);
  return before;
}

/// Starts a thread that is never joined, and that leaves SIGTERM to the main thread.
template <typename Body>
void start(const char* name, Body body) {
  const sigset_t before = block_sigterm();
  std::thread thread(body);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(thread.native_handle(), name);
  thread.detach();
}

struct Scenario {
  const char* name;
  void (*body)();
};

inline char** scenario_arguments = nullptr;

__attribute__((always_inline)) inline int run_scenario(char** argv, std::initializer_list<Scenario> scenarios) {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { done = true; };
  sigaction(SIGTERM, &action, nullptr);
  scenario_arguments = argv;
  for (const Scenario& scenario : scenarios) {
    if (argv[1] == nullptr || std::strcmp(scenario.name, argv[1]) != 0) continue;
    scenario.body();
    std::fflush(stdout);
    _exit(0);
  }
  return 2;
}
