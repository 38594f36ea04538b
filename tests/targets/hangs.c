// Hangs on the C library's locks and objects, in plain C so that it builds against any C library. With a second
// argument, a scenario is its own healthy twin.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <locale.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("")

// NOLINTBEGIN(bugprone-signal-handler): some of these hangs are made by unsafe handlers.
static int is_healthy;
static pthread_mutex_t orders = PTHREAD_MUTEX_INITIALIZER, stock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER, other_table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t setup = PTHREAD_ONCE_INIT, other_setup = PTHREAD_ONCE_INIT;
static sem_t accounts[2], jobs;
static atomic_int stage, must_stop;
static void* volatile block;

// These keep clear of stdio and malloc, whose locks may be taken.
static void ready(void) {
  if (write(STDOUT_FILENO, "ready\n", 6) < 0) abort();
}

FRAME static void rest(void) {
  for (;;) pause();
}

static void await_stage(int wanted) {
  while (stage < wanted) usleep(1000);
}

static void meet(int count) {
  ++stage;
  await_stage(count);
}

struct job {
  const char* name;
  void (*body)(void);
  int after;
};

static void* run_job(void* argument) {
  const struct job* job = argument;
  prctl(PR_SET_NAME, job->name);
  await_stage(job->after);
  job->body();
  return NULL;
}

static pthread_t start_after(int after, const char* name, void (*body)(void)) {
  static struct job started[32];
  static atomic_int count;
  struct job* job = &started[count++];
  *job = (struct job){name, body, after};
  pthread_t thread;
  pthread_create(&thread, NULL, run_job, job);
  return thread;
}

static pthread_t start(const char* name, void (*body)(void)) { return start_after(0, name, body); }

FRAME static void take_orders(void) {
  pthread_mutex_lock(&orders);  // @take_orders
  pthread_mutex_unlock(&orders);
}

static FILE* stream;

FRAME static void log_orders(void) {
  flockfile(stream);
  meet(2);
  take_orders();
  funlockfile(stream);
}

static void stream_lock(void) {
  if (stream == NULL) stream = stderr;
  pthread_mutex_lock(&orders);
  start("logger", log_orders);
  meet(2);
  if (is_healthy) pthread_mutex_unlock(&orders);
  ready();
  fputs("orders changed\n", stream);  // @print
  rest();
}

static void file_lock(void) {
  stream = fdopen(dup2(open("/dev/null", O_WRONLY), 20), "w");
  stream_lock();
}

static int visit_module(struct dl_phdr_info* module, size_t size, void* is_first) {
  if (is_first != NULL) {
    meet(2);
    take_orders();
  }
  return module != NULL && size > 0;
}

static void list_modules(void) { dl_iterate_phdr(visit_module, &stage); }

static void loader_lock(void) {
  pthread_mutex_lock(&orders);
  start("lister", list_modules);
  meet(2);
  if (is_healthy) pthread_mutex_unlock(&orders);
  ready();
  dl_iterate_phdr(visit_module, NULL);
  rest();
}

#ifdef __GLIBC__
// Until the thread of that name is in a futex call.
static void await_blocked(const char* name) {
  static char entries[4096];
  for (int found = 0; !found; usleep(1000)) {
    const int tasks = open("/proc/self/task", O_RDONLY);
    const ssize_t size = getdents64(tasks, entries, sizeof entries);
    for (ssize_t at = 0; at < size; at += ((struct dirent64*)&entries[at])->d_reclen) {
      char comm[16] = {0};
      char state[16] = {0};
      const int task = openat(tasks, ((struct dirent64*)&entries[at])->d_name, O_RDONLY);
      const int files[2] = {openat(task, "comm", O_RDONLY), openat(task, "syscall", O_RDONLY)};
      found |= read(files[0], comm, sizeof comm - 1) > 0 && read(files[1], state, sizeof state - 1) > 0 &&
               strncmp(comm, name, strlen(name)) == 0 && strtol(state, NULL, 10) == SYS_futex;
      close(files[0]);
      close(files[1]);
      close(task);
    }
    close(tasks);
  }
}

FRAME static void allocate(void) {
  block = malloc(100000);  // @allocate
  KEEP_FRAME();
}

// It prints while it has an arena's lock.
FRAME static void print_statistics(void) {
  malloc_stats();  // @statistics
  KEEP_FRAME();
}

static void arena_lock(void) {
  mallopt(M_ARENA_MAX, 1);
  flockfile(stderr);
  start("statistics", print_statistics);
  await_blocked("statistics");
  if (is_healthy) funlockfile(stderr);
  ready();
  allocate();
  rest();
}

static void on_signal_allocate(int number) {
  block = malloc(100000 + number);  // @handler_allocates
}

static void arena_in_handler(void) {
  mallopt(M_ARENA_MAX, 1);
  signal(SIGUSR1, on_signal_allocate);
  flockfile(stderr);
  const pthread_t thread = start("statistics", print_statistics);
  await_blocked("statistics");
  pthread_kill(thread, SIGUSR1);
  ready();
  rest();
}

static void do_nothing(void) {}

// The list of handlers has to grow.
FRAME static void register_handlers(void) {
  for (int i = 0; i < 100; ++i) atexit(do_nothing);
}

FRAME static void choose_locale(void) {
  setlocale(LC_ALL, "C.UTF-8");
  KEEP_FRAME();
}

FRAME static void tell_time(void) {
  block = localtime(&(time_t){0});
  KEEP_FRAME();
}

// The first of each pair has a lock when it comes to wait for the arena's, and the second waits for that lock.
static void inner_locks(void) {
  const struct job jobs_in_turn[] = {{"statistics", print_statistics},   {"first_exit", register_handlers},
                                     {"second_exit", register_handlers}, {"first_locale", choose_locale},
                                     {"second_locale", choose_locale},   {"first_time", tell_time},
                                     {"second_time", tell_time}};
  const int count = sizeof jobs_in_turn / sizeof jobs_in_turn[0];
  mallopt(M_ARENA_MAX, 1);
  flockfile(stderr);
  for (int i = 0; i < count; ++i) start_after(i + 1, jobs_in_turn[i].name, jobs_in_turn[i].body);
  for (int i = 0; i < count; ++i) {
    ++stage;
    await_blocked(jobs_in_turn[i].name);
  }
  ready();
  rest();
}
#endif

static void run_setup(void) {
  meet(2);
  take_orders();
}

FRAME static void set_up(void) {
  pthread_once(&setup, run_setup);  // @once
  KEEP_FRAME();
}

static void set_up_something_else(void) { pthread_once(&other_setup, rest); }

static void once(void) {
  pthread_mutex_lock(&orders);
  start("bystander", set_up_something_else);
  start("initialiser", set_up);
  meet(2);
  if (is_healthy) pthread_mutex_unlock(&orders);
  ready();
  set_up();
  rest();
}

static void hold_orders_over_fork(void) {
  pthread_mutex_lock(&orders);
  if (is_healthy) pthread_mutex_unlock(&orders);
  meet(2);
  await_stage(3);
  if (!is_healthy) pthread_mutex_unlock(&orders);
  rest();
}

static void run_in_child(void (*body)(void)) {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Under Yama, a child does not inherit that.
    body();
    rest();
  }
  ++stage;
  dprintf(STDOUT_FILENO, "%d ready\n", child);
  waitpid(child, NULL, 0);
}

static void fork_with_lock(void) {
  start("holder", hold_orders_over_fork);
  meet(2);
  run_in_child(take_orders);
}

static int pending;

FRAME static void serve_condition(void) {
  pthread_mutex_lock(&orders);
  for (;;) {
    while (pending == 0) pthread_cond_wait(&changed, &orders);
    pending = 0;
    pthread_cond_broadcast(&changed);
  }
}

FRAME static void submit(void) {
  if (is_healthy) start("worker", serve_condition);
  pthread_mutex_lock(&orders);
  pending = 1;
  if (is_healthy) pthread_cond_broadcast(&changed);           // The worker may be waiting already.
  while (pending != 0) pthread_cond_wait(&changed, &orders);  // @submit
  pthread_mutex_unlock(&orders);
}

static void fork_with_pool(void) {
  if (!is_healthy) start_after(1, "worker", serve_condition);
  run_in_child(submit);
}

static void on_signal_take_orders(int number) {
  take_orders();
  stage += number;
}

FRAME static void update_orders(void) {
  pthread_mutex_lock(&orders);
  raise(SIGUSR1);  // @interrupted
  pthread_mutex_unlock(&orders);
}

static void handler(void) {
  signal(SIGUSR1, on_signal_take_orders);
  ready();
  if (!is_healthy) update_orders();
  raise(SIGUSR1);
  rest();
}

static pthread_t flusher;

FRAME static void flush_now_and_then(void) {
  while (!must_stop) usleep(20000);  // @flush
}

static void join_flusher(void) {
  ready();
  pthread_join(flusher, NULL);  // @join_flusher
  KEEP_FRAME();
}

static void stuck_exit(void) {
  flusher = start("flusher", flush_now_and_then);
  if (is_healthy) join_flusher();
  atexit(join_flusher);
  exit(0);
}

FRAME static void transfer(int from) {
  sem_wait(&accounts[from]);
  meet(2);
  sem_wait(&accounts[1 - from]);  // @cross
  KEEP_FRAME();
}

static void transfer_forth(void) { transfer(stage < 0); }
static void transfer_back(void) { transfer(stage >= 0); }

FRAME static void serve_semaphore(void) {
  for (;;) {
    sem_wait(&jobs);
    sem_wait(&accounts[0]);
    ++pending;
    sem_post(&accounts[0]);
  }
}

static void heartbeat(void) {
  for (int i = 0; i < 2; ++i) sem_init(&accounts[i], 0, 1);
  sem_init(&jobs, 0, 0);
  start("forth", is_healthy ? serve_semaphore : transfer_forth);
  start("back", is_healthy ? serve_semaphore : transfer_back);
  ready();
  for (;;) usleep(5000);
}

static sem_t forks[3];

FRAME static void eat(int first, int second) {
  while (sem_wait(forks + first) != 0) {
  }
  if (!is_healthy) meet(3);
  while (sem_wait(forks + second) != 0) {  // @second_fork
  }
  usleep(200);
  sem_post(forks + second);
  sem_post(forks + first);
}

static void dine(void) {
  static atomic_int seats;
  const int seat = seats++;
  for (;; usleep(200)) eat(is_healthy && seat == 2 ? 0 : seat, is_healthy && seat == 2 ? 2 : (seat + 1) % 3);
}

static void philosophers(void) {
  for (int i = 0; i < 3; ++i) sem_init(&forks[i], 0, 1);
  for (int i = 0; i < 3; ++i) start("diner", dine);
  ready();
  for (;;) usleep(5000);
}

// In these two, a signal could still bring a job.
static void semaphore_pool(void) {
  sem_init(&jobs, 0, 0);
  sem_init(&accounts[0], 0, 1);
  start("worker", serve_semaphore);
  ready();
  pause();
}

static void condition_pool(void) {
  start("worker", serve_condition);
  start("worker", serve_condition);
  ready();
  pause();
}

FRAME static void read_table(void) {
  pthread_rwlock_rdlock(&table);
  meet(4);
  take_orders();
  pthread_rwlock_unlock(&table);
}

FRAME static void read_other_table(void) {
  pthread_rwlock_rdlock(&other_table);
  meet(4);
  pause();
  pthread_rwlock_unlock(&other_table);
}

FRAME static void finish_reading_table(void) {
  pthread_rwlock_rdlock(&table);
  pthread_rwlock_unlock(&table);
  meet(4);
  pause();
  KEEP_FRAME();
}

static void readers(void) {
  pthread_mutex_lock(&orders);
  start("reader", read_table);
  start("bystander", read_other_table);
  start("past_reader", finish_reading_table);
  meet(4);
  if (is_healthy) pthread_mutex_unlock(&orders);
  ready();
  pthread_rwlock_wrlock(&table);
  rest();
}

static void on_tick(int number) { must_stop = number; }

FRAME static void restock(void) {
  do {
    pthread_mutex_lock(&stock);
    if (!is_healthy) meet(2);
    take_orders();
    pthread_mutex_unlock(&stock);
  } while (is_healthy);
}

static void ticking(void) {
  signal(SIGALRM, on_tick);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  pthread_mutex_lock(&orders);
  start("restock", restock);
  if (is_healthy) pthread_mutex_unlock(&orders);
  if (!is_healthy) meet(2);
  ready();
  if (is_healthy) restock();
  pthread_mutex_lock(&stock);
  rest();
}

static void join_cycle(void) {
  pthread_mutex_lock(&orders);
  const pthread_t joined = start("joined", take_orders);
  ready();
  pthread_join(joined, NULL);
  pthread_mutex_unlock(&orders);
}

struct account {
  long balance;
  struct {
    int count;
    pthread_mutex_t lock;
  } shards[4];
};

FRAME static void deposit(struct account* to, int shard) {
  pthread_mutex_lock(&to->shards[shard].lock);
  to->balance += shard;
  pthread_mutex_unlock(&to->shards[shard].lock);
}

FRAME static void close_account(struct account* closed) {
  pthread_mutex_lock(&closed->shards[2].lock);
  closed->balance = 0;
  pthread_mutex_unlock(&closed->shards[2].lock);
}

static void deposit_in_block(void) { deposit(block, stage); }
static void close_block(void) { close_account(block); }

static void heap_lock(void) {
  struct account* account = calloc(1, sizeof *account);
  block = account;
  stage = 2;
  pthread_mutex_lock(&account->shards[2].lock);
  start("depositor", deposit_in_block);
  start("closer", close_block);
  ready();
  rest();
}

static pthread_mutex_t checked;
static pthread_barrier_t barrier;

static void take_checked(void) { pthread_mutex_lock(&checked); }
static void write_table(void) { pthread_rwlock_wrlock(&table); }
static void wait_at_barrier(void) { pthread_barrier_wait(&barrier); }
static void wait_for_job(void) { sem_wait(&jobs); }
static void sleep_long(void) { sleep(900); }
static void poll_long(void) { poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, 900000); }

static void wait_long(void) {
  pthread_mutex_lock(&stock);
  pthread_cond_timedwait(&changed, &stock, &(struct timespec){time(NULL) + 900, 0});
}

static void kinds(void) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(&checked, &attributes);
  pthread_barrier_init(&barrier, NULL, 2);
  sem_init(&jobs, 0, 0);
  take_checked();
  write_table();
  const struct job waiters[] = {
      {"mutex", take_checked},     {"rwlock", write_table},      {"condition", serve_condition},
      {"semaphore", wait_for_job}, {"barrier", wait_at_barrier}, {"sleep", sleep_long},
      {"poll", poll_long},         {"timed", wait_long}};
  for (size_t i = 0; i < sizeof waiters / sizeof waiters[0]; ++i) start(waiters[i].name, waiters[i].body);
  ready();
  rest();
}

int main(int argc, char** argv) {
  const struct job scenarios[] = {
#ifdef __GLIBC__
      {"arena", arena_lock},
      {"arena_in_handler", arena_in_handler},
      {"inner", inner_locks},
#endif
      {"stream", stream_lock},
      {"file", file_lock},
      {"loader", loader_lock},
      {"once", once},
      {"fork_lock", fork_with_lock},
      {"fork_pool", fork_with_pool},
      {"handler", handler},
      {"exit", stuck_exit},
      {"heartbeat", heartbeat},
      {"semaphore_pool", semaphore_pool},
      {"condition_pool", condition_pool},
      {"readers", readers},
      {"ticking", ticking},
      {"join", join_cycle},
      {"heap", heap_lock},
      {"kinds", kinds},
      {"philosophers", philosophers}};
  is_healthy = argc > 2;
  for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof scenarios[0]; ++i) {
    if (strcmp(argv[1], scenarios[i].name) == 0) scenarios[i].body();
  }
  return 2;
}
// NOLINTEND(bugprone-signal-handler)
