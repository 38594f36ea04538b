// Threads that are running inside a system call, with perf events and without.
#include <sys/syscall.h>

#include "sampler/os/stat.h"
#include "tests/support/product.h"

namespace pausestack::test {
namespace {

Json record_densely(const Child& target, const std::string& stop, const Setup& setup = {}) {
  return pausestack_json({"record", "-d", "1200ms", "-i", "1ms", "--stop", stop, target.id()}, setup);
}

class CallsAlone : public testing::TestWithParam<const char*> {};

TEST_P(CallsAlone, AreNotHarmedAndHaveWholeStacks) {
  SKIP_UNLESS_ROOT();
  Target target({"in_kernel", GetParam()});
  const Json report = pausestack_json({"record", "-n", "1000", "-i", "1ms", target.id()});
  EXPECT_EQ(report["pauses"], 1000);
  EXPECT_EQ(report["incomplete"], Json::object());
  EXPECT_EQ(target.finish()["harmed"], 0);
}

TEST_P(CallsAlone, AreHarmedTenTimesLessWithoutPerf) {
  Target stopped({"in_kernel", GetParam()});
  EXPECT_THAT(record_densely(stopped, "running")["notes"].dump(), HasSubstr("Stops cut"));
  const long harmed_by_stops = stopped.finish()["harmed"];

  Target spared({"in_kernel", GetParam()});
  const std::string notes = record_densely(spared, "auto", refusing(SYS_perf_event_open))["notes"].dump();
  const long harmed = spared.finish()["harmed"];
  EXPECT_LE(10 * harmed, harmed_by_stops);
  EXPECT_THAT(notes, HasSubstr("Without perf events"));
  EXPECT_EQ(notes.find("Stops cut") != std::string::npos, harmed > 0) << notes;
}

INSTANTIATE_TEST_SUITE_P(Kernel, CallsAlone, testing::Values("waitall", "urandom", "deep"));

// Whether a stop harms these depends on the kernel, or on a narrow race.
TEST(InKernelAlone, CallsThatFailOnSomeKernelsDoNot) {
  for (const std::string scenario : {"fallocate", "fuse"}) {
    for (const bool has_perf : {true, false}) {
      Target target({"in_kernel", scenario});
      if (target.out() != "ready\n") GTEST_SKIP() << "needs root and FUSE";
      const Json report = record_densely(target, "auto", has_perf ? test::Setup() : refusing(SYS_perf_event_open));
      const Json counts = target.finish();
      EXPECT_GT(counts["rounds"], 0) << scenario;
      const bool is_never_stopped = has_perf && geteuid() == 0;
      EXPECT_LE(counts["harmed"], is_never_stopped ? 0 : 1) << scenario;
      if (counts["harmed"] > 0) {
        EXPECT_THAT(report["notes"].dump(), HasSubstr("a stop can land in a system call"));
      }
    }
  }
}

TEST(InKernelAlone, ATimeoutStillFires) {
  for (const test::Setup& setup : {test::Setup(), {.unprivileged = true}, refusing(SYS_perf_event_open)}) {
    Target target({"in_kernel", "timeout"}, setup);
    record_densely(target, "auto", setup);
    EXPECT_GE(target.finish()["rounds"], 3);
  }
}

TEST(InKernelAlone, ALongCallKeepsItsStackAndItsShare) {
  for (const std::string stop : {"running", "auto"}) {
    if (stop == "auto") SKIP_UNLESS_ROOT();
    Target target({"in_kernel", "long"});
    const Json report = pausestack_json({"record", "-d", "3s", "-i", "2ms", "--stop", stop, target.id()});
    EXPECT_EQ(report["incomplete"], Json::object()) << stop;
    const double share = row_at(group_named(report, "main"), "in_kernel.cpp", "long")["fraction"];
    EXPECT_NEAR(share, target.finish()["share"].get<double>(), share_bound(report["pauses"])) << stop;
  }
}

TEST(InKernel, TimeWithoutAStackLeadsTheTable) {
  const auto report_on = [](const Target& target) {
    // Starting a program is mostly the kernel's work.
    EXPECT_TRUE(eventually([&] {
      const sampler::Stat stat = sampler::read_stat(target.pid()).value();
      return stat.user_ticks + stat.system_ticks > 20;
    }));
    return pausestack_text({"-n", "100", "-i", "2ms", target.id()}, refusing(SYS_perf_event_open));
  };
  EXPECT_THAT(report_on(Target({"in_kernel", "urandom"})),
              testing::ContainsRegex("(9.|100)% was probably in the kernel"));
  EXPECT_THAT(report_on(Target({"shares", "solve"})), Not(HasSubstr("was probably in the kernel")));
}

TEST(InKernel, AThreadUnderADebuggerIsSampled) {
  SKIP_UNLESS_ROOT();
  const Target target({"hazards", "busy"});
  const Child debugger({"gdb", "-nx", "-batch", "-ex", "echo attached\\n", "-ex", "continue", "-p", target.id()});
  debugger.wait_for_output("attached");
  ASSERT_TRUE(eventually([&] { return thread_states(target.pid()) == "R"; }));
  EXPECT_THAT(functions_of(pausestack_json({"dump", target.id()})["threads"][0]), testing::Contains("burn"));
}

TEST(InKernel, AWorkerOfTheKernelIsNamedAndHasNoFrames) {
  const Target target({"in_kernel", "ring"});
  if (target.out() != "ready\n") GTEST_SKIP() << "needs io_uring";
  if (thread_states(target.pid()).size() < 2) GTEST_SKIP() << "needs a kernel whose io_uring has threads";
  for (const std::string stop : {"auto", "running", "all"}) {
    const Json threads = pausestack_json({"dump", "--stop", stop, target.id()})["threads"];
    EXPECT_EQ(threads[0]["end"], "complete");
    EXPECT_EQ(threads[1]["end"], "kernel_worker");
    EXPECT_EQ(threads[1]["frames"], Json::array());
  }
}

}  // namespace
}  // namespace pausestack::test
