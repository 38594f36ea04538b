// A suite named *Alone counts on having the processors, so it takes them from whatever else the machine runs.
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <string_view>

namespace pausestack::test {
namespace {

// The scheduler weighs a session as a whole. Unlike a nice value, that leaves the sampler and its target as they
// would be beside each other. It needs root, and a kernel with autogroups.
class Precedence : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& test) override {
    if (!std::string_view(test.test_suite_name()).ends_with("Alone") || geteuid() != 0) return;
    if (setsid() > 0) has_own_session_ = true;
    set_niceness(-20);
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override { set_niceness(0); }

 private:
  void set_niceness(int niceness) const {
    if (has_own_session_) std::ofstream("/proc/self/autogroup") << niceness;
  }

  bool has_own_session_ = false;
};

[[maybe_unused]] const bool kHasPrecedence = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new Precedence);
  return true;
}();

}  // namespace
}  // namespace pausestack::test
