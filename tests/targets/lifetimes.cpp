// Hangs in the making and unmaking of C++ objects. With a second argument, a scenario is its own healthy twin.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>

namespace {

bool is_healthy = false;
std::atomic<bool> is_waiting = false;

void ready() {
  std::puts("ready");
  std::fflush(stdout);
}

template <auto kBody>
pthread_t start() {
  pthread_t thread{};
  const auto run = [](void* nothing) {
    kBody();
    return nothing;
  };
  pthread_create(&thread, nullptr, run, nullptr);
  return thread;
}

int registry();

__attribute__((noinline)) int load_plugins() {
  const pthread_t loader = start<registry>();
  ready();
  return is_healthy ? 0 : pthread_join(loader, nullptr);  // @join_loader
}

int registry() {
  static const int kValue = load_plugins();  // @static
  return kValue;
}

// It is inside another static's initialiser all along.
int bystander() {
  static const int kValue = pause();
  return kValue;
}

void work() {
  for (;;) pause();  // @work
}

class Pool {
 public:
  __attribute__((noinline)) ~Pool() {
    join();
    std::puts("joined");
  }
  void join() const {
    ready();
    pthread_join(worker_, nullptr);  // @destructor
  }

 private:
  pthread_t worker_ = start<work>();
};

// As std::condition_variable has it.
struct Queue {
  ~Queue() { pthread_cond_destroy(&changed); }
  pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
} queue;

void consume() {
  pthread_mutex_lock(&queue.mutex);
  is_waiting = true;
  for (;;) pthread_cond_wait(&queue.changed, &queue.mutex);  // @consume
}

}  // namespace

int main(int argc, char** argv) {
  is_healthy = argc > 2;
  if (std::strcmp(argv[1], "static") == 0) {
    start<bystander>();
    registry();
  } else if (std::strcmp(argv[1], "destructor") == 0) {
    const Pool pool;
    if (is_healthy) pool.join();
  } else {
    start<consume>();
    while (!is_waiting) usleep(1000);
    pthread_mutex_lock(&queue.mutex);
    pthread_mutex_unlock(&queue.mutex);
    ready();
    if (!is_healthy) return 0;
  }
  work();
}
