// A C++ program whose namespaces have the names of Rust's standard crates.
#include <cstdio>

namespace alloc {
[[gnu::noipa]] void sweep() {
  for (volatile int i = 0; i < 100000; i = i + 1) continue;
}
}  // namespace alloc

namespace core {
[[gnu::noipa]] void run() {
  for (;;) alloc::sweep();
}
}  // namespace core

int main() {
  std::puts("ready");
  std::fflush(stdout);
  core::run();
}
