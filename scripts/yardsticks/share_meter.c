// share_meter pool|convoy|forks: workers that take turns in `first_step` and `second_step`. At SIGTERM it prints the
// share of the first in the time of both, by their own clock.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { kWorkers = 4 };
static enum { kPool, kConvoy, kForks } shape;
static atomic_long* totals;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t jobs;
static volatile long sink;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void compute(long nanoseconds) {
  for (const long end = now() + nanoseconds; now() < end;) ++sink;
}

__attribute__((noinline)) static void first_step(void) {
  if (shape == kPool) sem_wait(&jobs);
  if (shape == kConvoy) pthread_mutex_lock(&mutex);
  if (shape == kForks) compute(3000000);
  ++sink;
}

__attribute__((noinline)) static void second_step(void) {
  if (shape == kForks) {
    usleep(5000);
  } else {
    compute(shape == kPool ? 1200000 : 500000);
  }
  if (shape == kConvoy) pthread_mutex_unlock(&mutex);
  if (shape == kConvoy) usleep(300);
  ++sink;
}

static void serve(void) {
  const long start = now();
  first_step();
  const long middle = now();
  second_step();
  totals[0] += middle - start;
  totals[1] += now() - start;
}

static void* work(void* unused) {
  for (;;) serve();
  return unused;
}

static void* feed(void* unused) {
  for (unsigned seed = 1;;) {
    usleep((shape == kForks ? 8000 : 1000) + rand_r(&seed) % 1000);
    if (shape == kPool) sem_post(&jobs);
    if (shape != kForks || fork() != 0) continue;
    serve();
    _exit(0);
  }
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  shape = strcmp(argv[1], "pool") == 0 ? kPool : strcmp(argv[1], "convoy") == 0 ? kConvoy : kForks;
  totals = mmap(NULL, 2 * sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(&jobs, 0, 0);
  (void)signal(SIGCHLD, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  pthread_t thread = 0;
  for (int i = 0; i < kWorkers && shape != kForks; ++i) pthread_create(&thread, NULL, work, NULL);
  if (shape != kConvoy) pthread_create(&thread, NULL, feed, NULL);
  puts("ready");
  (void)fflush(stdout);
  sigwaitinfo(&signals, NULL);
  printf("%f\n", (double)totals[0] / (double)totals[1]);
  return 0;
}
