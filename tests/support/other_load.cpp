#include "tests/support/other_load.h"

#include <fmt/format.h>
#include <unistd.h>

#include "tests/support/process.h"

namespace pausestack::test {
namespace {

// A process's time passes to its parent when it ends, so the session's sum loses none.
double seconds_of_others() {
  const std::string all = shell("awk '/^cpu / { print $2 + $3 + $4 + $9 }' /proc/stat");
  const std::string own =
      shell(fmt::format("{{ cat /proc/[0-9]*/stat || true; }} | sed 's/.*) //' | awk '$4 == {} {{ sum += $12 + $13 + "
                        "$14 + $15 }} END {{ print sum }}'",
                        getsid(0)));
  return (std::stod(all) - std::stod(own)) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

OtherLoad::OtherLoad() : start_(std::chrono::steady_clock::now()), seconds_before_(seconds_of_others()) {}

bool OtherLoad::is_slight() const {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  return seconds_of_others() - seconds_before_ < 0.1 * elapsed.count();
}

}  // namespace pausestack::test
