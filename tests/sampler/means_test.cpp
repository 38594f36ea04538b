// Sampling with little memory, few descriptors, or a call that is refused.
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/support/incident.h"

namespace pausestack::test {
namespace {

TEST(Means, TheDeepestStacksAreCutToFitAndSaidToBe) {
  const Target target({"in_kernel", "sleepers"});
  const Json tight = pausestack_json({"record", "-n", "3", "--max-memory", "32M", target.id()});
  EXPECT_EQ(tight["pauses"], 3);
  EXPECT_GT(tight["incomplete"].value("stack_cut", 0.0), 0.5);
  EXPECT_THAT(tight["notes"].dump(), HasSubstr("--max-memory"));
  const Json ample = pausestack_json({"record", "-n", "1", "--max-memory", "2G", target.id()});
  EXPECT_EQ(ample["incomplete"].value("stack_cut", 0.0), 0);
  EXPECT_THAT(ample["notes"].dump(), Not(HasSubstr("--max-memory")));
}

TEST(Means, DebugInformationThatDoesNotFitIsLeftOutAndSaidToBe) {
  const Target target({"/usr/bin/python3", "-c", "import time; print('ready', flush=True); time.sleep(300)"});
  wait_until_asleep(target.pid());
  // Debian's debug files are compressed, and each of these takes over 8 MiB.
  const auto first_frame = [&](const std::string& budget) {
    return pausestack_json({"dump", "--max-memory", budget, target.id()})["threads"][0]["frames"][0];
  };
  const Json ample = first_frame("1G");
  EXPECT_TRUE(ample["line"].is_number());
  const Json tight = first_frame("8M");
  EXPECT_TRUE(tight["function"].is_string());
  EXPECT_EQ(tight["function"], ample["function"]);
  EXPECT_TRUE(tight["line"].is_null());
  EXPECT_THAT(unwrapped(pausestack_text({"dump", "--native-only", "--max-memory", "8M", target.id()})),
              HasSubstr("more than --max-memory leaves"));
}

// As under gVisor.
TEST(Means, AKernelWithoutTheSyscallFileIsNamedAndTheTargetIsNotBlamed) {
  SKIP_UNLESS_ROOT();
  const Target target({"hazards", "busy"});
  for (const std::string& what : {target.id(), std::string("-- touch started")}) {
    const Result result =
        run({"/usr/bin/unshare", "--mount", "sh", "-c",
             fmt::format("mount -t tmpfs none /proc/$$/task && exec {} {}", PAUSESTACK_BINARY, what)});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, testing::AllOf(HasSubstr("no /proc/PID/task/TID/syscall"), HasSubstr("gdb")));
  }
  EXPECT_FALSE(std::filesystem::exists(scratch() / "started"));
}

TEST(Means, FewDescriptorsAreEnoughForManyThreads) {
  const Target target({"hazards", "idle", "300"});
  const test::Setup few{.before_exec = [] {
    const rlimit limit{32, 32};
    setrlimit(RLIMIT_NOFILE, &limit);
  }};
  const Json threads = pausestack_json({"dump", target.id()}, few)["threads"];
  EXPECT_EQ(std::ranges::count_if(threads, [](const Json& thread) { return thread["end"] == "complete"; }), 301);
  const Json report = pausestack_json({"record", "-n", "30", "-i", "2ms", target.id()}, few);
  EXPECT_GT(row_at(group_named(report, "main"), "hazards.cpp", "burn")["fraction"], 0.8);
}

TEST(Means, MemoryIsReadThroughProcIfTheCallIsRefused) {
  const Target target({"waits", "deadlock", "busy"});
  const Json dump = pausestack_json({"dump", "--stop", "running", target.id()}, refusing(SYS_process_vm_readv));
  for (const Json& thread : dump["threads"]) EXPECT_EQ(thread["end"], "complete");
  EXPECT_EQ(dump["deadlocks"].size(), 1U);
}

}  // namespace
}  // namespace pausestack::test
