// A target under a tight quota, and a sampler that is frozen.
#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "sampler/os/stat.h"
#include "tests/support/cgroup.h"
#include "tests/support/product.h"

namespace pausestack::test {
namespace {

using namespace std::chrono_literals;

double processor_seconds(pid_t pid) {
  const sampler::Stat stat = sampler::read_stat(pid).value();
  return static_cast<double>(stat.user_ticks + stat.system_ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

// A throttled thread cannot stop, nor give a perf sample, before its next period. Here that is up to half a second.
TEST(LimitsAlone, AThrottledTargetTakesNoCoreOfOursAndHoldsUpNobody) {
  for (const std::string stop : {"auto", "running"}) {
    SCOPED_TRACE(stop);
    const std::string shares = target_path("shares");
    const Target family({"/bin/sh", "-c", fmt::format("{0} sleep >/dev/null & echo $! >slow; exec {0} solve", shares)});
    const Cgroup group(Cgroup::Job::kLimit);
    if (!group) GTEST_SKIP() << "needs root and cgroups";
    group.limit(5'000, 500'000);
    group.add(std::stoi(read_text("slow")));

    Child sampler(product({"record", "--json", "--children", "-d", "1h", "--stop", stop, family.id()}));
    ASSERT_TRUE(eventually([] { return read_text("pausestack.jsonl").find("solve") != std::string::npos; }));
    const double ours = processor_seconds(sampler.pid());
    const double theirs = processor_seconds(family.pid());
    std::this_thread::sleep_for(1500ms);
    EXPECT_LT(processor_seconds(sampler.pid()) - ours, 0.75);
    EXPECT_GT(processor_seconds(family.pid()) - theirs, 1.0);
    sampler.signal(SIGINT);
    EXPECT_EQ(sampler.wait().status, 0);
    std::filesystem::remove(scratch() / "pausestack.jsonl");
  }
}

TEST(Limits, AFrozenSamplerHoldsNoThread) {
  const Target target({"hazards", "busy"});
  const Child sampler(product({"-d", "1h", "-i", "200us", target.id()}));
  const Cgroup group(Cgroup::Job::kFreeze);
  if (!group) GTEST_SKIP() << "needs root and cgroups";
  wait_for_a_pause();
  group.add(sampler.pid());
  for (int round = 0; round < 200; ++round) {
    group.set_frozen(true);
    ASSERT_EQ(thread_states(target.pid()), "R") << round;
    group.set_frozen(false);
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace
}  // namespace pausestack::test
