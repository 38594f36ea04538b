// The ways of naming targets, and the statuses and comparisons, that users expect from other tools.
#include <fmt/format.h>

#include "sampler/os/kernel_release.h"
#include "tests/support/incident.h"

namespace pausestack::test {
namespace {

std::set<int> dumped_pids(Arguments arguments) {
  arguments.insert(arguments.begin(), "dump");
  const Json dump = pausestack_json(arguments);
  std::set<int> pids;
  for (const Json& thread : dump["threads"]) pids.insert(thread["pid"].get<int>());
  return pids;
}

// A copy of a program under a name that no other process has.
std::string uniquely_named(const std::string& program) {
  std::string name = fmt::format("habit{}", getpid());
  std::filesystem::copy_file(program, scratch() / name);
  return name;
}

TEST(Habits, SeveralPidsOrAllMatches) {
  const std::string name = uniquely_named(target_path("incidents"));
  const Target first({"./" + name, "pool", "0"});
  const Target second({"./" + name, "pool", "0"});
  const std::set both = {first.pid(), second.pid()};
  EXPECT_EQ(dumped_pids({"-p", first.id()}), std::set{first.pid()});
  EXPECT_EQ(dumped_pids({first.id(), second.id()}), both);
  EXPECT_EQ(dumped_pids({"--pid", first.id() + ", " + second.id()}), both);
  EXPECT_EQ(dumped_pids({"-p", first.id(), "-p", second.id(), first.id()}), both);
  EXPECT_EQ(dumped_pids({"--all-matches", name}), both);

  const Result ambiguous = pausestack({"dump", name});
  EXPECT_NE(ambiguous.status, 0);
  EXPECT_THAT(ambiguous.err, testing::AllOf(HasSubstr(first.id()), HasSubstr(second.id()), HasSubstr("--all-matches")));
}

TEST(Habits, ANameOfOneTreeMeansItsParent) {
  const std::string name = uniquely_named("/bin/sh");
  const Target parent({"./" + name, "-c", "(sleep 100; true) & (sleep 100; true) & echo ready; wait"});
  EXPECT_THAT(dumped_pids({name}), testing::Contains(parent.pid()));
}

TEST(Habits, ALaunchPassesOnItsStatus) {
  EXPECT_EQ(pausestack({"dump", "--delay", "300ms", "--", "sh", "-c", "exit 7"}).status, 7);
  EXPECT_EQ(pausestack({"record", "--delay", "300ms", "--", "sh", "-c", "exit 7"}).status, 7);
}

TEST(Habits, AFindingCanSetTheStatus) {
  const Target target({"incidents", "pool", "4"});
  EXPECT_EQ(pausestack({"dump", "--fail-on", "deadlock,blocked", target.id()}).status, 0);
  EXPECT_EQ(pausestack({"record", "-n", "5", "--fail-on", "Idle", target.id()}).status, 3);
  EXPECT_EQ(pausestack({"report", "--fail-on", "idle"}).status, 3);
  const Result misspelt = pausestack({"report", "--fail-on", "hung"});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("blocked"));
}

TEST(Habits, AnIgnoreThatMatchesNothingIsAnError) {
  const Target target({"incidents", "pool", "2"});
  pausestack_text({"record", "-n", "5", target.id()});
  EXPECT_EQ(pausestack({"report", "--ignore", "pause"}).status, 0);
  const Result result = pausestack({"report", "--ignore", "no_such_function"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("no_such_function"));
}

TEST(HabitsAlone, DiffGivesSecondsAndTheSpeedUpOfLaunchedCommands) {
  pausestack_text({"record", "-i", "2ms", "-o", "before", "--", "sleep", "0.6"});
  pausestack_text({"record", "-i", "2ms", "-o", "after", "--", "sleep", "0.3"});
  const Json diff = pausestack_json({"diff", "before", "after"});
  const double before = diff["before"]["duration"];
  const double after = diff["after"]["duration"];
  EXPECT_GE(before, 0.55);  // Sampling starts just after the command does.
  EXPECT_NEAR(diff["speedup"], before / after, 1e-6);
  const Json& lines = diff["groups"][0]["lines"];
  const Json longest =
      *std::ranges::max_element(lines, {}, [](const Json& change) { return change["seconds_before"].get<double>(); });
  EXPECT_NEAR(longest["seconds_before"], before, 0.05);
  EXPECT_NEAR(longest["seconds_after"], after, 0.05);
  const std::string text = pausestack_text({"diff", "before", "after"});
  EXPECT_THAT(text, HasSubstr("a speed-up of "));
  // The program is stripped, so its lines are its functions.
  EXPECT_EQ(text.find("95% range"), text.rfind("95% range")) << text;

  const Target attached({"incidents", "pool", "2"});
  pausestack_text({"record", "-n", "5", "-o", "attached", attached.id()});
  EXPECT_TRUE(pausestack_json({"diff", "attached", "attached"})["speedup"].is_null());
}

TEST(KernelWorkers, AreNotLookedForWhereTheirFlagMeansAVirtualProcessor) {
  for (const char* release : {"4.19.0-27-amd64", "5.4.0", "5.9.16"})
    EXPECT_FALSE(sampler::marks_io_workers(release)) << release;
  for (const char* release : {"5.10.0-32-amd64", "5.15.0-91-generic", "6.1.0"})
    EXPECT_TRUE(sampler::marks_io_workers(release)) << release;
}

TEST(PerfEvents, AreAvoidedOnKernelsThatASampleCanFreeze) {
  for (const char* release : {"6.16.12+deb14+1-amd64", "6.17.0-5-generic", "6.17.6-300.fc43.x86_64"})
    EXPECT_TRUE(sampler::may_freeze_on_sample(release)) << release;
  for (const char* release : {"5.16.0", "6.1.0-17-amd64", "6.15.4-200.fc42.x86_64", "6.18.0", "7.16.0", ""})
    EXPECT_FALSE(sampler::may_freeze_on_sample(release)) << release;
}

}  // namespace
}  // namespace pausestack::test
