// Threads that wait for every kind of thing. A thread's name says what for.
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>

#include "target.h"

std::mutex g_alice, g_bob, g_plain, g_orphan, g_self, g_db;
std::recursive_mutex g_recursive;
std::timed_mutex g_timed;
std::shared_mutex g_written, g_read;
std::condition_variable g_condition;
pthread_mutex_t g_inherit, g_robust;
pthread_barrier_t g_barrier;
sem_t g_semaphore;
std::atomic<int> g_flag, arrived;
char byte;

void meet(int count) {
  for (++arrived; arrived < count;) usleep(1000);
}

void init_mutex(pthread_mutex_t* mutex, int (*set)(pthread_mutexattr_t*, int), int value) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  set(&attributes, value);
  pthread_mutex_init(mutex, &attributes);
}

void wait_on_condition() {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  g_condition.wait(lock, [] { return false; });  // @condition
}

FRAME void transfer(std::mutex& from, std::mutex& to) {
  const std::lock_guard first(from);
  meet(2);
  const std::lock_guard second(to);  // @transfer
}

FRAME void audit() {
  const std::lock_guard guard(g_alice);  // @audit
}

void deadlock() {
  start("alice", [] { transfer(g_alice, g_bob); });
  start("bob", [] { transfer(g_bob, g_alice); });
  while (arrived < 2) usleep(1000);
  for (int i = 0; i < 3; ++i) start("auditor", audit);
  for (int i = 0; i < 5; ++i) start("pool", wait_on_condition);
  wait_for_sleepers();
  ready();
  while (scenario_arguments[2] != nullptr) spin_us(100);
  sleep_for_ever();
}

void heartbeat() {
  g_alice.lock();
  start("auditor", audit);
  start("pool", wait_on_condition);
  wait_for_sleepers();
  ready();
  for (;;) usleep(1000);
}

void self_deadlock() {
  g_self.lock();
  ready();
  g_self.lock();
}

void join_deadlock() {
  g_plain.lock();
  std::thread thread([] { g_plain.lock(); });
  ready();
  thread.join();
}

void all_locks() {
  init_mutex(&g_inherit, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
  init_mutex(&g_robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
  pthread_barrier_init(&g_barrier, nullptr, 3);
  sem_init(&g_semaphore, 0, 0);
  std::thread([] { g_orphan.lock(); }).join();
  start("holder", [] {
    const std::scoped_lock all(g_plain, g_recursive, g_timed, g_written);
    const std::shared_lock reading(g_read);
    pthread_mutex_lock(&g_inherit);
    pthread_mutex_lock(&g_robust);
    meet(2);
    sleep_for_ever();
  });
  meet(2);
  start("plain", [] { g_plain.lock(); });
  start("recursive", [] { g_recursive.lock(); });
  start("timed", [] { static_cast<void>(g_timed.try_lock_for(std::chrono::hours(1))); });
  start("inherit", [] { pthread_mutex_lock(&g_inherit); });
  start("robust", [] { pthread_mutex_lock(&g_robust); });
  start("writer", [] { g_written.lock(); });
  start("reader", [] { g_written.lock_shared(); });
  start("after_readers", [] { g_read.lock(); });
  start("orphan", [] { g_orphan.lock(); });
  start("condition", wait_on_condition);
  start("semaphore", [] { sem_wait(&g_semaphore); });
  start("barrier", [] { pthread_barrier_wait(&g_barrier); });
  start("atomic", [] { g_flag.wait(0); });
  start("joiner", [] {
    std::thread joined([] {
      pthread_setname_np(pthread_self(), "joined");
      sleep_for_ever();
    });
    joined.join();
  });
  ready();
  sleep_for_ever();
}

void lock_record(const char* path, int command, off_t first) {
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_start = first;
  range.l_len = 10;
  fcntl(open(path, O_RDWR | O_CREAT, 0666), command, &range);
}

FRAME void lock_whole(const char* path) {
  flock(open(path, O_RDWR | O_CREAT, 0666), LOCK_EX);
  KEEP_FRAME();
}

// A child holds the other end of everything.
void other_process() {
  static int in[2], out[2], local[2];
  static auto* shared =
      static_cast<pthread_mutex_t*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  init_mutex(shared, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
  static sockaddr_in address{
      .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  static const int server = socket(AF_INET, SOCK_STREAM, 0);
  if (pipe(in) != 0 || pipe(out) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, local) != 0 ||
      bind(server, generic, size) != 0 || listen(server, 1) != 0)
    std::abort();
  getsockname(server, generic, &size);
  static const pid_t child = fork_traceable();
  for (const int end : child == 0 ? std::array{in[0], out[1], local[0]} : std::array{in[1], out[0], local[1]})
    close(end);
  if (child == 0) {
    pthread_mutex_lock(shared);
    lock_whole("whole.lock");
    lock_record("record.lock", F_SETLKW, 0);
    lock_record("record.lock", F_OFD_SETLKW, 20);
    if (connect(socket(AF_INET, SOCK_STREAM, 0), generic, size) == 0) sleep_for_ever();
  }
  static const int connection = accept(server, nullptr, nullptr);
  start("shared", [] { pthread_mutex_lock(shared); });
  start("flock", [] { lock_whole("whole.lock"); });
  start("posix", [] { lock_record("record.lock", F_SETLKW, 5); });
  start("ofd", [] { lock_record("record.lock", F_OFD_SETLKW, 25); });
  start("pipe_read", [] { std::exit(static_cast<int>(read(in[0], &byte, 1))); });
  start("pipe_write", [] {
    while (write(out[1], &byte, 1) == 1) {
    }
  });
  start("unix", [] { recv(local[0], &byte, 1, 0); });
  start("tcp", [] { recv(connection, &byte, 1, 0); });
  start("wait", [] { waitpid(child, nullptr, 0); });
  start("wait_any", [] { wait(nullptr); });
  start("sleep", [] { sleep(90); });
  start("poll", [] {
    pollfd entry{in[0], POLLIN, 0};
    poll(&entry, 1, 1'000'000);
  });
  start("epoll", [] {
    epoll_event event{EPOLLIN, {}};
    const int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, server, &event);
    epoll_wait(epoll, &event, 1, -1);
  });
  std::printf("%d %d ", child, ntohs(address.sin_port));
  ready();
  sleep_for_ever();
}

// Takes the two files in the order of its arguments, the second once it gets SIGTERM.
void file_locks() {
  lock_whole(scenario_arguments[2]);
  ready();
  while (!done) usleep(1000);
  lock_whole(scenario_arguments[3]);  // @second_file
  KEEP_FRAME();
}

// A thread writes to a pipe whose other end, on SIGTERM, goes from this process to a child.
void handed_on() {
  static int ends[2];
  if (pipe(ends) != 0) std::abort();
  start("writer", [] {
    while (write(ends[1], &byte, 1) == 1) {
    }
  });
  wait_for_sleepers();
  ready();
  while (!done) usleep(1000);
  if (fork() != 0) close(ends[0]);
  sleep_for_ever();
}

// Polls one file after another under the same descriptor, and the last for ever.
void poll_in_turn() {
  ready();
  while (!done) usleep(1000);
  for (const char* name : {"first", "last"}) {
    mkfifo(name, 0600);
    pollfd entry{open(name, O_RDWR), POLLIN, 0};
    poll(&entry, 1, name[0] == 'f' ? 100 : -1);
    close(entry.fd);
  }
}

// Each takes two locks in opposite orders to the other, but backs off.
void contention() {
  for (int i = 0; i < 6; ++i) {
    start("contender", [i] {
      for (;;) const std::scoped_lock both(i % 2 == 0 ? g_alice : g_bob, i % 2 == 0 ? g_bob : g_alice);
    });
  }
  ready();
  sleep_for_ever();
}

FRAME void commit(int journal) {
  const std::lock_guard lock(g_db);  // @commit_lock
  // Blocks that lie apart, so that the fsync outlasts a wake-up even on a fast disk.
  for (off_t block = 0; block < 64; ++block) {
    if (pwrite(journal, "x", 1, block << 16) != 1) std::abort();
  }
  fsync(journal);  // @fsync
}

void serialised_pool() {
  static const int journal = open(scenario_arguments[2], O_WRONLY | O_TMPFILE, 0600);
  for (int i = 0; i < 4; ++i) {
    start("worker", [] {
      for (;;) commit(journal);
    });
  }
  ready();
  sleep_for_ever();
}

FRAME void wait_for_flag() {
  while (g_flag == 0) asm volatile("nop");  // @spin
}

void spin() {
  ready();
  wait_for_flag();
  KEEP_FRAME();
}

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"deadlock", deadlock},
                             {"heartbeat", heartbeat},
                             {"self", self_deadlock},
                             {"join", join_deadlock},
                             {"locks", all_locks},
                             {"process", other_process},
                             {"files", file_locks},
                             {"handed_on", handed_on},
                             {"poll_in_turn", poll_in_turn},
                             {"contention", contention},
                             {"pool", serialised_pool},
                             {"spin", spin}});
}
