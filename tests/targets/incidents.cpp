// Programs that are slow for one planted reason, each beside a healthy twin.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>

#include "loopback.h"
#include "target.h"

namespace {

constexpr size_t kBufferSize = size_t{32} << 20;

int number_argument(int index) { return std::stoi(scenario_arguments[index]); }

char* map_buffer() {
  void* buffer = mmap(nullptr, kBufferSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(buffer, kBufferSize, MADV_NOHUGEPAGE);
  return static_cast<char*>(buffer);
}

FRAME void fill(volatile char* buffer) {
  for (size_t i = 0; i < kBufferSize; i += 4096) buffer[i] = 1;  // @fill
}

void fresh_buffers() {
  ready();
  while (!done) {
    char* buffer = map_buffer();
    fill(buffer);
    munmap(buffer, kBufferSize);
  }
}

void one_buffer() {
  char* buffer = map_buffer();
  fill(buffer);
  ready();
  while (!done) fill(buffer);
}

FRAME void checksum(long bytes) {
  static thread_local volatile unsigned long sum = 1;
  for (long i = 0; i < bytes; ++i) sum = sum * 31 + 7;  // @checksum
}

FRAME void validate(long field, long one_bad_in) {
  if (field % one_bad_in == 0) throw std::out_of_range("bad field");  // @throw
  checksum(100);
  KEEP_FRAME();
}

void validate_fields() {
  const long one_bad_in = number_argument(2);
  ready();
  for (long field = 0; !done; ++field) {
    try {
      validate(field, one_bad_in);
    } catch (const std::out_of_range&) {  // NOLINT(bugprone-empty-catch)
    }
  }
}

// Asks the kernel for random bytes, and then checks so many bytes.
void make_keys() {
  static std::array<char, 1 << 16> key;
  const int source = open("/dev/urandom", O_RDONLY);
  const long checked = number_argument(2);
  ready();
  while (!done) {
    if (read(source, key.data(), key.size()) < 0) break;  // @random
    checksum(checked);
  }
}

void wait_for_flag() {
  ready();
  while (!done) asm volatile("");  // @spin
}

void shards() {
  const bool is_even = std::string_view(scenario_arguments[2]) == "even";
  for (int shard = 0; shard < 6; ++shard) {
    start(("shard" + std::to_string(shard)).c_str(), [is_hot = shard == 4 && !is_even] {
      for (;;) {
        spin_us(is_hot ? 20'000 : 1000);
        usleep(is_hot ? 1000 : 19'000);
      }
    });
  }
  ready();
  sleep_for_ever();
}

void hold_lock() {
  flock(open("jobs.lock", O_RDWR | O_CREAT, 0666), LOCK_EX);
  ready();
  sleep_for_ever();
}

// Takes the lock, and then serves.
void take_lock() {
  const int file = open("jobs.lock", O_RDWR | O_CREAT, 0666);
  ready();
  while (flock(file, LOCK_EX | LOCK_NB) != 0) usleep(50'000);  // @retry_lock
  accept(listening_socket(), nullptr, nullptr);
}

// Connects to its own port, and then serves.
void reconnect() {
  const int peer = std::string_view(scenario_arguments[2]) == "refused" ? bound_socket() : listening_socket();
  ready();
  while (connect_to(port_of(peer)) < 0) usleep(50'000);  // @retry_connect
  accept(listening_socket(), nullptr, nullptr);
}

void announce(int listener) {
  std::printf("%d ready\n", port_of(listener));
  std::fflush(stdout);
}

bool send_text(int fd, std::string_view text) { return send(fd, text.data(), text.size(), MSG_NOSIGNAL) > 0; }

__attribute__((always_inline)) inline bool receive(int fd) {
  std::array<char, 4096> text{};
  return read(fd, text.data(), text.size()) > 0;
}

constexpr std::string_view kRequest = "GET / HTTP/1.1\r\nHost: shop\r\n\r\n";
constexpr std::string_view kAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

// A web server that takes so many milliseconds over each answer.
void upstream() {
  const int listener = listening_socket();
  announce(listener);
  for (int client = 0; (client = accept(listener, nullptr, nullptr)) >= 0;) {
    start("answer", [client] {
      while (receive(client)) {
        usleep(number_argument(2) * 1000);
        send_text(client, kAnswer);
      }
      close(client);
    });
  }
}

// PORT CONNECTIONS ACTIVE: each connection makes a request, and the active ones go on making them.
void clients() {
  for (int i = 0; i < number_argument(3); ++i) {
    const int server = connect_to(number_argument(2));
    if (server < 0) return;
    start("client", [server, is_active = i < number_argument(4)] {
      while (send_text(server, kRequest) && receive(server) && is_active) {
      }
      sleep_for_ever();
    });
  }
  ready();
  sleep_for_ever();
}

FRAME void look_up_price(int database) {
  send_text(database, kRequest);
  std::array<char, 4096> price{};
  if (read(database, price.data(), price.size()) <= 0) std::exit(1);
}

FRAME void look_up_stock(int database) {
  send_text(database, kRequest);
  if (!receive(database)) std::abort();
}

FRAME void serve(int listener, int database) {
  for (int client = 0; (client = accept(listener, nullptr, nullptr)) >= 0; close(client)) {
    while (receive(client)) {
      look_up_price(database);
      look_up_stock(database);
      send_text(client, kAnswer);
    }
  }
}

// Ten threads, each with a connection to the upstream at that port.
void shop() {
  const int listener = listening_socket();
  for (int i = 0; i < 10; ++i)
    start("handler", [listener, database = connect_to(number_argument(2))] { serve(listener, database); });
  announce(listener);
  sleep_for_ever();
}

std::mutex jobs_mutex;
std::condition_variable has_job;

// So many threads wait for a job.
void pool() {
  for (int i = 0; i < number_argument(2); ++i) {
    start("worker", [] {
      std::unique_lock lock(jobs_mutex);
      has_job.wait(lock, [] { return false; });
    });
  }
  wait_for_sleepers();
  ready();
  sleep_for_ever();
}

void ask() {
  ready();
  std::getchar();
  KEEP_FRAME();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  return run_scenario(argv, {{"fresh_buffers", fresh_buffers},
                             {"one_buffer", one_buffer},
                             {"validate_fields", validate_fields},
                             {"make_keys", make_keys},
                             {"wait_for_flag", wait_for_flag},
                             {"shards", shards},
                             {"hold_lock", hold_lock},
                             {"take_lock", take_lock},
                             {"reconnect", reconnect},
                             {"upstream", upstream},
                             {"clients", clients},
                             {"shop", shop},
                             {"pool", pool},
                             {"ask", ask}});
}
