// Programs that stall now and then, and healthy ones like them. Each stall's start and length go to stdout.

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <utility>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

#define KEEP __attribute__((noinline))
#define SPIN(time) \
  for (const auto end = Clock::now() + (time); Clock::now() < end;) continue

// Like real work, it makes no progress without a processor. Steps that ended by the clock would fall in with the
// scheduler's tick on a crowded machine, and the thread would come back to the same one every time.
__attribute__((always_inline)) inline void work(Clock::duration time) {
  for (auto last = Clock::now(); time > 0s;) {
    const auto now = Clock::now();
    time -= std::min<Clock::duration>(now - std::exchange(last, now), 10us);
  }
}

KEEP void parse() { work(200us); }
KEEP void answer() { work(300us); }
KEEP void query(Clock::duration time) { SPIN(time); }
KEEP void compact() { SPIN(200ms); }

class Told {
 public:
  ~Told() {
    const std::chrono::duration<double> length = std::chrono::system_clock::now() - start_;
    std::printf("%f %f\n", std::chrono::duration<double>(start_.time_since_epoch()).count(), length.count());
    std::fflush(stdout);
  }

 private:
  std::chrono::system_clock::time_point start_ = std::chrono::system_clock::now();
};

// True about once a second.
bool is_due() {
  static Clock::time_point next = Clock::now() + 700ms;
  if (Clock::now() < next) return false;
  next = Clock::now() + 1100ms;
  return true;
}

KEEP void serve(bool stalls) {
  for (;;) {
    parse();
    answer();
    if (!stalls || !is_due()) continue;
    const Told told;
    compact();  // @compact
  }
}

std::mutex g_table;

KEEP void behind_lock() {
  std::thread([] {
    for (;;) {
      std::this_thread::sleep_for(900ms);
      const std::lock_guard lock(g_table);
      compact();
    }
  }).detach();
  for (;;) {
    parse();
    answer();
    g_table.lock();  // @lock
    g_table.unlock();
    usleep(500);
  }
}

KEEP void event_loop(bool comes_back) {
  const int events = epoll_create1(0);
  for (epoll_event event{};;) {
    epoll_wait(events, &event, 1, 5);
    parse();
    if (!comes_back && is_due()) query(1000s);
  }
}

KEEP void long_even_requests() {
  for (;;) {
    query(5ms);
    query(90ms);
    answer();
    query(10ms);
  }
}

KEEP void batch() {
  for (const auto end = Clock::now() + 1s; Clock::now() < end;) {
    parse();
    answer();
  }
  compact();
  query(1000s);
}

// Work comes in bursts, with long rests between.
KEEP void bursts() {
  static std::mutex mutex;
  static std::condition_variable has_jobs;
  static int jobs = 0;
  std::thread([] {
    for (int round = 0;; ++round) {
      std::this_thread::sleep_for(round % 200 == 199 ? 400ms : 3ms);
      const std::lock_guard lock(mutex);
      jobs += round % 200 == 100 ? 300 : 1;
      has_jobs.notify_one();
    }
  }).detach();
  for (;;) {
    std::unique_lock lock(mutex);
    has_jobs.wait(lock, [] { return jobs > 0; });
    --jobs;
    lock.unlock();
    parse();
    answer();
  }
}

KEEP void deadlock_later() {
  static std::mutex other;
  std::this_thread::sleep_for(500ms);
  g_table.lock();
  std::thread([] {
    other.lock();
    g_table.lock();
  }).detach();
  std::this_thread::sleep_for(50ms);
  other.lock();
}

// Every stack is new, and so is a thread every few milliseconds.
KEEP unsigned wander(std::mt19937& random, int depth) {
  if (depth == 0) return usleep(300);
  if (random() % 2 == 0) return wander(random, depth - 1) + 1;
  return wander(random, depth - 1) * 3;
}

KEEP void churn() {
  for (std::mt19937 random;;)
    std::thread([&] {
      for (int i = 0; i < 10; ++i) wander(random, 40);
    }).join();
}

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> modes = {{"rare", [] { serve(true); }},
                                                   {"even", [] { serve(false); }},
                                                   {"lock", behind_lock},
                                                   {"stuck_loop", [] { event_loop(false); }},
                                                   {"loop", [] { event_loop(true); }},
                                                   {"long_even", long_even_requests},
                                                   {"batch", batch},
                                                   {"bursts", bursts},
                                                   {"deadlock", deadlock_later},
                                                   {"churn", churn}};
  std::puts("ready");
  std::fflush(stdout);
  modes.at(count > 1 ? arguments[1] : "")();
}
