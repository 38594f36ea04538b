// Blocks under calls with arguments of every kind that --args shows.
#include <string>
#include <string_view>

#include "target.h"

enum class Colour { kRed, kGreen = 7 };
volatile long sink;

FRAME void block(int unused) {
  sink = unused;
  ready();
  while (!done) pause();
}

FRAME void texts(const char* plain, const std::string& owned, std::string_view view, const char* endless,
                 const int* nothing) {
  if (sink != 1) block(static_cast<int>(sink));
  sink = plain[0] + owned[0] + view[view.size() - 1] + endless[0] + (nothing == nullptr ? 0 : 1);
}

FRAME void scalars(int negative, unsigned long large, double real, bool flag, Colour colour) {
  const std::string endless(5000, 'x');
  texts(scenario_arguments[1], "a string too long to be kept inside", std::string_view(scenario_arguments[1], 3 + sink),
        endless.c_str(), sink == 0 ? nullptr : &negative);
  sink = negative + static_cast<long>(large) + static_cast<long>(real) + (flag ? 1 : 0) + static_cast<int>(colour);
}

void values() {
  scalars(static_cast<int>(sink - 42), sink + (1UL << 63U), static_cast<double>(sink) + 2.5, sink == 0,
          sink == 0 ? Colour::kGreen : Colour::kRed);
}

// The compiler can assume nothing of a weak function, nor make copies of it for constant arguments.
#define OPAQUE __attribute__((noinline, weak))

// These keep none of their arguments, so only their callers know them.
OPAQUE void forwarded(long passed_on, double ratio) {
  block(static_cast<int>(passed_on) + static_cast<int>(ratio));
  KEEP_FRAME();
}

OPAQUE void forgetful(long constant, long kept_by_caller, long lost) {
  sink = kept_by_caller + lost;
  forwarded(constant + 1, 0.25);
  KEEP_FRAME();
}

OPAQUE void jumped_to(long swapped) {
  forgetful(77, swapped, sink);
  sink = 1;
}

void entries() {
  const long kept = sink + 5;
  forgetful(77, kept, sink);
  sink = kept;
}

OPAQUE void jumps(long other) { jumped_to(other * 2 + sink); }

void tail_call() {
  jumps(21);
  KEEP_FRAME();
}

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"values", values}, {"entries", entries}, {"tail_call", tail_call}});
}
