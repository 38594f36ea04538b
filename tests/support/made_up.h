#pragma once

#include <string>
#include <vector>

namespace pausestack::test {

/// So many pauses of one thread in one stack, written outermost first as "main:10 parse:20".
struct Stretch {
  int pauses;
  std::string stack;
  bool is_running = true;
};

/// The text of a recording with a pause every 10 ms. All code is in /src/app.c, and `shift` moves it down.
std::string made_up_recording(const std::vector<Stretch>& stretches, unsigned shift = 0);

}  // namespace pausestack::test
