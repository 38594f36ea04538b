// Calls into libstdc++ through the procedure linkage table. With LD_BIND_NOT each call is bound anew.
#include <chrono>
#include <cstdio>
#include <exception>
#include <thread>

volatile long sink;

int main() {
  std::puts("ready");
  std::fflush(stdout);
  for (;;) {
    sink = std::uncaught_exceptions();                                   // @first
    sink = std::chrono::steady_clock::now().time_since_epoch().count();  // @second
    sink = std::get_terminate() == nullptr ? 0 : 1;                      // @third
  }
}
