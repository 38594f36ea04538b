// The reported share against the target's own clock. With 2,500 pauses the standard error is at most 1 point, so
// chance alone breaks the bound of 5 less than once in a million runs.
#include <sched.h>

#include <csignal>
#include <thread>

#include "tests/support/product.h"

namespace pausestack::test {
namespace {

constexpr double kFivePoints = 0.05;
constexpr size_t kMostRuns = 8;

Json record_shares(const Target& target, const Setup& setup = {}, const std::string& stop = "running") {
  return pausestack_json({"record", "-n", "2500", "-i", "1ms", "--seed", "7", "--stop", stop, target.id()}, setup);
}

bool warns_of_bias(const Json& report) {
  return testing::Value(report["notes"].dump(),
                        testing::AnyOf(HasSubstr("shares may be off"), HasSubstr("may read too high")));
}

int instants_lost(const Json& report) { return report["late"].get<int>() + report["missed"].get<int>(); }

// A report and the true share. A virtual machine's host can withhold the processors for seconds on end, which the
// report then says. Such a run is no measurement and is made again. If all are, the least disturbed one counts.
std::pair<Json, double> measure_shares(const std::string& program, const std::string& scenario, const Setup& setup = {},
                                       const std::string& stop = "running") {
  std::vector<std::pair<Json, double>> runs;
  while (runs.size() < kMostRuns) {
    Target target({program, scenario}, setup);
    const Json report = record_shares(target, setup, stop);
    runs.emplace_back(report, target.finish()["share"]);
    if (!warns_of_bias(report)) return runs.back();
  }
  return std::ranges::min(runs, {}, [](const auto& run) { return instants_lost(run.first); });
}

void expect_true_share(const std::string& program, const std::string& scenario, const Setup& setup = {},
                       const std::string& group = "main") {
  const auto [report, truth] = measure_shares(program, scenario, setup);
  const Json row = row_at(group_named(report, group), "shares.cpp", scenario);
  ASSERT_FALSE(row.is_null());
  EXPECT_NEAR(row["fraction"].get<double>(), truth, kFivePoints) << report["notes"];
  EXPECT_EQ(report["incomplete"], Json::object());
  for (const Json& line : group_named(report, group)["lines"]) EXPECT_LE(line["high"].get<double>(), 1);
}

Setup on_one_core(bool unprivileged) {
  return {.unprivileged = unprivileged, .before_exec = [cpu = sched_getcpu()] {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof one, &one);
          }};
}

// Without privileges, a share is true or comes with a warning.
void expect_true_share_or_warning(const std::string& scenario, const Setup& setup) {
  Target target({"shares", scenario}, setup);
  const Json report = record_shares(target, setup);
  const double error = row_at(group_named(report, "main"), "shares.cpp", scenario)["fraction"].get<double>() -
                       target.finish()["share"].get<double>();
  EXPECT_TRUE(std::abs(error) <= kFivePoints || warns_of_bias(report)) << error << report["notes"];
}

TEST(SharesAlone, BlockedOnSleep) { expect_true_share("shares_O0", "sleep"); }
TEST(SharesAlone, ShortBurstsOfWork) { expect_true_share("shares", "bursts"); }
TEST(SharesAlone, BlockedOnRead) { expect_true_share("shares", "read"); }
TEST(SharesAlone, BlockedOnLock) { expect_true_share("shares", "lock"); }
TEST(SharesAlone, CycleCounter) { expect_true_share("shares", "counter"); }
TEST(SharesAlone, VdsoTimeLandsOnTheCallingLine) { expect_true_share("shares", "vdso"); }
TEST(SharesAlone, MutualRecursion) { expect_true_share("shares", "solve"); }
TEST(SharesAlone, WorkAtExactlyTheMeanInterval) { expect_true_share("shares", "periodic"); }
TEST(SharesAlone, MoreRunnableThreadsThanCores) { expect_true_share("shares", "crowd", {}, "crowd_member"); }
TEST(SharesAlone, AsAPlainUser) { expect_true_share("shares", "sleep", {.unprivileged = true}); }
TEST(SharesAlone, SharingOneCoreAsAPlainUser) { expect_true_share_or_warning("sleep", on_one_core(true)); }
TEST(SharesAlone, TinyCallsAsAPlainUser) { expect_true_share_or_warning("tiny_call", {.unprivileged = true}); }

TEST(SharesAlone, KernelTimeLandsOnTheCallingLine) {
  SKIP_UNLESS_ROOT();
  expect_true_share("shares", "kernel");
}

TEST(SharesAlone, SharingOneCore) {
  SKIP_UNLESS_ROOT();
  expect_true_share("shares", "sleep", on_one_core(false));
}

TEST(SharesAlone, TinySystemCalls) {
  SKIP_UNLESS_ROOT();
  expect_true_share("shares", "tiny_call");
}

TEST(SharesAlone, WithoutStops) {
  SKIP_UNLESS_ROOT();
  const auto [report, truth] = measure_shares("shares", "sleep", {}, "none");
  EXPECT_NEAR(row_at(group_named(report, "main"), "shares.cpp", "sleep")["fraction"].get<double>(), truth, kFivePoints);
  EXPECT_EQ(report["incomplete"], Json::object());
}

TEST(SharesAlone, OneHotFunctionLeadsWithItsCallers) {
  const auto [report, truth] = measure_shares("shares", "hot");
  const Json lines = group_named(report, "main");
  EXPECT_NEAR(
      row_of(group_named(pausestack_json({"report", "--by", "function"}), "main"), "hot")["fraction"].get<double>(),
      truth, kFivePoints);
  for (const char* call : {"first_hot_call", "second_hot_call"}) {
    EXPECT_NEAR(row_at(lines, "shares.cpp", call)["fraction"].get<double>(), truth / 2, kFivePoints);
  }
  EXPECT_THAT(pausestack_text({"report"}), testing::ContainsRegex("waiting\n[^\n]*  hot  +shares.cpp"));
}

// The notes of a recording whose sampler is kept from running `times` times.
std::string notes_after_outages(int times, std::chrono::milliseconds length) {
  const Target target({"/bin/sh", "-c", "echo ready; exec sleep 300"});
  Child sampler(product({"record", "--json", "-d", "300s", "-i", "1ms", target.id()}));
  wait_for_a_pause();
  for (int i = 0; i < times; ++i) {
    sampler.signal(SIGSTOP);
    std::this_thread::sleep_for(length);
    sampler.signal(SIGCONT);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  sampler.signal(SIGINT);
  return Json::parse(sampler.wait().out)["notes"].dump();
}

TEST(SharesAlone, AFewLatePausesWarnIfTheyLoseManyInstants) {
  EXPECT_THAT(notes_after_outages(2, std::chrono::milliseconds(200)),
              testing::ContainsRegex("no processor for [1-9][0-9]% of the time"));
}

TEST(SharesAlone, ASuspensionIsNoBias) {
  EXPECT_THAT(notes_after_outages(1, std::chrono::seconds(3)), Not(testing::ContainsRegex("no processor for 9[0-9]%")));
}

TEST(Shares, CopiesFromEightLinesAreTotalled) {
  const Target target({"shares", "copies"});
  const Json report = pausestack_json({"record", "-n", "600", "-i", "1ms", target.id()});
  const Json work = group_named(report, "main")["library_work"];
  const auto copying = std::ranges::find(work, Json("copying"), [](const Json& item) { return item["name"]; });
  ASSERT_NE(copying, work.end()) << work;
  EXPECT_EQ((*copying)["call_sites"], 8);
  const Json focused = pausestack_json({"report", "--focus", (*copying)["focus"]});
  EXPECT_DOUBLE_EQ(group_named(focused, "main")["selected"]["fraction"], (*copying)["fraction"]);
  EXPECT_THAT(pausestack_text({"report"}), testing::AllOf(HasSubstr("copying, from 8 lines"), HasSubstr("allocation"),
                                                          Not(HasSubstr("stl_vector.h"))));
}

}  // namespace
}  // namespace pausestack::test
