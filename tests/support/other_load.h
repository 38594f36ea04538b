#pragma once

#include <chrono>

namespace pausestack::test {

/// The processor time that others than this test's session take from now on, a virtual machine's host among them.
class OtherLoad {
 public:
  OtherLoad();

  /// Under a tenth of a core so far.
  [[nodiscard]] bool is_slight() const;

 private:
  std::chrono::steady_clock::time_point start_;
  double seconds_before_;
};

}  // namespace pausestack::test
