// Sleeps in a Boost.Context fiber.
#include <unistd.h>

#include <boost/context/fiber.hpp>
#include <cstdio>

[[gnu::noipa]] void in_fiber() {
  std::puts("ready");
  std::fflush(stdout);
  for (;;) pause();
}

int main() {
  boost::context::fiber([](boost::context::fiber&& caller) {
    in_fiber();
    return std::move(caller);
  }).resume();
}
