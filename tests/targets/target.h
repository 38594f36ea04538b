#pragma once

// What the C++ targets share. Each takes the name of a scenario, prints "ready" once it is in it, and on SIGTERM
// prints what it measured as JSON.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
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

/// Starts a thread that is never joined, and that leaves SIGTERM to the main thread.
template <typename Body>
void start(const char* name, Body body) {
  sigset_t term;
  sigset_t before;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &term, &before);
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
