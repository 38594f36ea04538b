#pragma once

#include <string>
#include <vector>

namespace pausestack::test {

/// So many pauses of one thread in one stack, written outermost first as "main:10 parse:20".
struct Stretch {
  int pauses;
  std::string stack;
  bool is_running = true;
  bool is_cut = false;
};

/// The text of a recording with a pause every 10 ms. Code is in /src/app.c, which `shift` moves down, and
/// a function starts at its line's multiple of ten. "f:12@/lib/libx.so" is in another module.
std::string made_up_recording(const std::vector<Stretch>& stretches, unsigned shift = 0);

}  // namespace pausestack::test
