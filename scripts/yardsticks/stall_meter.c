// A target that measures, from the inside, how long any sampler stops it.
//
//   stall_meter IDLE_THREADS DEPTH [calls]
//
// The main thread spins on the clock DEPTH calls deep; the others sleep as deep.
// A gap in the clock counts as a stop only if the thread also made a voluntary
// context switch, which filters out preemption and hypervisor noise.
// A gap with a switch of either kind counts as taken, and every gap as lost.
// With "calls", the main thread makes a tiny system call in every round.
// Prints "ready"; on SIGTERM prints one JSON line and exits.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { kMaxStops = 1 << 20, kGapNs = 1500, kShortestSwitchNs = 12000 };

static volatile sig_atomic_t done;
static long stops[kMaxStops];
static int stop_count, depth, makes_calls;
static long taken_ns, lost_ns;
static pthread_barrier_t started;

static void finish(int signal_number) { done = signal_number; }

static long now_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000L + t.tv_nsec;
}

static struct rusage own_usage(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage;
}

static void spin(void) {
  pthread_barrier_wait(&started);
  puts("ready");
  fflush(stdout);
  struct rusage usage = own_usage();
  for (long before = now_ns(); !done;) {
    if (makes_calls) getppid();
    const long after = now_ns();
    if (after - before > kGapNs) lost_ns += after - before;
    if (after - before > kShortestSwitchNs) {
      const struct rusage usage_now = own_usage();
      const int stopped = usage_now.ru_nvcsw != usage.ru_nvcsw;
      if (stopped && stop_count < kMaxStops) stops[stop_count++] = after - before;
      if (stopped || usage_now.ru_nivcsw != usage.ru_nivcsw) taken_ns += after - before;
      usage = usage_now;
    }
    before = after;
  }
}

static void idle(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_barrier_wait(&started);
  pthread_mutex_lock(&mutex);
  while (!done) pthread_cond_wait(&never, &mutex);
  pthread_mutex_unlock(&mutex);
}

__attribute__((noinline)) static int descend(int levels, void (*work)(void)) {
  volatile char frame[128];
  frame[0] = (char)levels;
  if (levels == 0)
    work();
  else
    descend(levels - 1, work);
  return frame[0];
}

static void* idle_thread(void* unused) {
  descend(depth, idle);
  return unused;
}

static int ascending(const void* a, const void* b) {
  return (*(const long*)a > *(const long*)b) - (*(const long*)a < *(const long*)b);
}

static double quantile_us(double q) { return stop_count ? stops[(int)(q * (stop_count - 1))] / 1e3 : 0; }

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) return fputs("usage: stall_meter IDLE_THREADS DEPTH [calls]\n", stderr), 2;
  makes_calls = argc == 4;
  const int idle_threads = atoi(argv[1]);
  depth = atoi(argv[2]);
  signal(SIGTERM, finish);
  pthread_barrier_init(&started, NULL, idle_threads + 1);
  for (int i = 0; i < idle_threads; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle_thread, NULL)) return fputs("cannot start a thread\n", stderr), 1;
  }
  descend(depth, spin);
  qsort(stops, stop_count, sizeof *stops, ascending);
  long total = 0;
  for (int i = 0; i < stop_count; i++) total += stops[i];
  printf("{\"stops\":%d,\"median_us\":%.1f,\"p99_us\":%.1f,\"max_us\":%.1f,\"total_us\":%.1f,", stop_count,
         quantile_us(0.5), quantile_us(0.99), quantile_us(1), total / 1e3);
  printf("\"taken_us\":%.1f,\"lost_us\":%.1f}\n", taken_ns / 1e3, lost_ns / 1e3);
  fflush(stdout);
  _exit(0);
}
