// Small programs with one planted cause each. The first finding must name it, and its healthy twin must not raise it.
#include <fmt/format.h>
#include <sys/syscall.h>

#include <csignal>

#include "tests/support/cgroup.h"
#include "tests/support/incident.h"
#include "tests/support/other_load.h"
#include "tests/unwind/variants.h"

namespace pausestack::test {
namespace {

using testing::ContainsRegex;

Screen screen_of(const Arguments& scenario, const Setup& sampler = {}) {
  Arguments command = scenario;
  command.insert(command.begin(), "incidents");
  const Target target(command, {.unprivileged = sampler.unprivileged});
  return Screen({target.id()}, sampler);
}

TEST(IncidentsAlone, PageFaultsAreNamedWithTheirRate) {
  for (const test::Setup& setup : {test::Setup(), refusing(SYS_perf_event_open)}) {
    const Screen storm = screen_of({"fresh_buffers"}, setup);
    storm.expect_cause("page_faults", {"minor page faults a second"});
    EXPECT_THAT(storm.text(), Not(HasSubstr("SPINNING")));
  }
  screen_of({"one_buffer"}).expect_only("hot");
}

TEST(IncidentsAlone, KernelFramesStandUnderTheCallingLine) {
  SKIP_UNLESS_ROOT();
  const OtherLoad other_load;
  const Screen keys = screen_of({"make_keys", "10"});
  keys.expect_cause("kernel", {"read", incident_line("random")});
  EXPECT_THAT(keys.text(), ContainsRegex("% in the kernel: .*read"));
  const Json time = group_named(keys.json(), "main")["time"];
  // Other programs' real-time threads can make it queue, whatever our precedence.
  const double not_queued = other_load.is_slight() ? 1 : 1 - time["queued"].get<double>();
  EXPECT_GT(time["kernel"], 0.9 * not_queued);
  const std::vector<Json> samples = all_samples();
  const auto has_kernel_frames = [](const Json& thread) {
    return !thread["kernel_frames"].empty() && thread["kernel_frames"][0]["kind"] == "kernel";
  };
  EXPECT_GT(std::ranges::count_if(samples, has_kernel_frames), samples.size() / 2);
  screen_of({"make_keys", "10000000"}).expect_only("hot");
}

TEST(IncidentsAlone, WithoutPerfTheKernelsWorkIsNamedByItsCalls) {
  screen_of({"make_keys", "10"}, refusing(SYS_perf_event_open)).expect_cause("kernel", {"read calls"});
}

TEST(IncidentsAlone, ExceptionUnwindingIsCalledByName) {
  screen_of({"validate_fields", "2"}).expect_cause("hot", {incident_line("throw"), "exception unwinding"});
  const Screen twin = screen_of({"validate_fields", "1000000"});
  twin.expect_cause("hot", {incident_line("checksum")});
  EXPECT_THAT(twin.text(), Not(HasSubstr("unwinding")));
}

TEST(IncidentsAlone, OnlyALoopWithoutProgressIsSpinning) {
  const Screen spin = screen_of({"wait_for_flag"});
  spin.expect_cause("hot", {"spinning", "no progress"});
  EXPECT_EQ(spin.json()["verdict"], "spinning");
  const Screen twin = screen_of({"validate_fields", "1000000000"});
  EXPECT_EQ(twin.json()["verdict"], "working");
  EXPECT_THAT(twin.text(), Not(ContainsRegex("SPINNING|spinning")));
}

TEST(IncidentsAlone, AHotShardIsAnOutlier) {
  screen_of({"shards", "hot"}).expect_cause("outlier", {"shard4", "5 peers"});
  EXPECT_THAT(screen_of({"shards", "even"}).kinds(), Not(testing::Contains("outlier")));
}

// Each is first seen at either line of their lambda.
TEST(Incidents, ThreadsOfOneLambdaAreOneGroup) {
  const Target target({"incidents", "shards", "hot"});
  const Json report = pausestack_json({"record", "-n", "600", "-i", "2ms", target.id()});
  EXPECT_EQ(report["groups"].size(), 2U) << report["groups"];
}

TEST(IncidentsAlone, AnUnevenTeamWaitsAtItsBarrier) {
  const std::string program = build_variant("gcc -O2 -g -fopenmp $V/team.c -o team") + "/team";
  {
    const Target uneven({program, "10"});
    const Screen screen({uneven.id()});
    screen.expect_cause("waiting", {"barrier", fmt::format("team.c:{}", mark("variants/team.c", "region"))});
    EXPECT_THAT(screen.text(), Not(HasSubstr("libgomp.so.1.0.0+0x")));
  }
  const Target even({program, "1"});
  EXPECT_THAT(Screen({even.id()}).kinds(), Not(testing::Contains("waiting")));
}

TEST(IncidentsAlone, RefusedConnectionsExplainARetryLoop) {
  screen_of({"reconnect", "refused"}).expect_cause("polling", {incident_line("retry_connect"), "refused"});
  screen_of({"reconnect", "accepted"}).expect_idle();
}

TEST(Incidents, ARetryLoopNamesTheLocksHolder) {
  {
    const Target holder({"incidents", "hold_lock"});
    const Screen screen = screen_of({"take_lock"});
    screen.expect_cause("polling", {incident_line("retry_lock"), "jobs.lock", "process " + holder.id()});
    EXPECT_THAT(screen.first()["text"], ContainsRegex("woke (1[6-9]|2[01])[.0-9]* times a second"));
    EXPECT_EQ(screen.first()["next"], "pausestack " + holder.id());
  }
  screen_of({"take_lock"}).expect_idle();
}

TEST(Incidents, AWaitInMidRequestNamesThePeer) {
  const Target database({"incidents", "upstream", "100"});
  const Target shop({"incidents", "shop", port_of(database)});
  const Target idle_clients({"incidents", "clients", port_of(shop), "3", "0"});
  ASSERT_TRUE(eventually([&] { return dump_kind(shop.pid()) == "idle"; }));
  Screen({shop.id()}).expect_idle();

  const Target busy_clients({"incidents", "clients", port_of(shop), "2", "2"});
  const Screen screen({shop.id()});
  screen.expect_cause("waiting", {"mid-request", "127.0.0.1:" + port_of(database), "from 2 lines"});
  EXPECT_THAT(screen.text(), ContainsRegex("(1.9.|2.00)  mid-request"));
  // One figure for the peer, whichever line asked it.
  const auto is_handlers = [](const Json& group) { return group["name"] != "main"; };
  const Json wait = (*std::ranges::find_if(screen.json()["groups"], is_handlers))["waits"][0];
  EXPECT_EQ(wait["activity"], "mid_work");
  EXPECT_EQ(wait["call_sites"], 2);
  EXPECT_NEAR(wait["mean_threads"], 2, 0.1);
}

TEST(Incidents, IdleNeedsEvidenceOfWaitingForWork) {
  screen_of({"pool", "4"}).expect_idle();
  screen_of({"pool", "1"}).expect_cause("unknown", {"Give it work"});
}

TEST(Incidents, AWaitForInputIsSaidInThoseWords) {
  const Target piped({"/bin/sh", "-c", "mkfifo in; exec " + target_path("incidents") + " ask <>in"});
  wait_until_asleep(piped.pid());
  Screen({"-d", "200ms", piped.id()}).expect_cause("input", {"standard input"});
  EXPECT_EQ(dump_kind(piped.pid()), "input");

  const Target terminal({"/bin/sh", "-c", "exec script -qec '" + target_path("incidents") + " ask' /dev/null <>in"});
  const std::string asker = shell("pgrep -nf 'incidents ask$' | tr -d '\n'");
  wait_until_asleep(std::stoi(asker));
  Screen({"-d", "200ms", asker}).expect_cause("input", {"the terminal"});
}

TEST(Incidents, AStoppedProcessIsSaidToBe) {
  const Target target({"incidents", "pool", "4"});
  target.signal(SIGSTOP);
  ASSERT_TRUE(eventually([&] { return thread_states(target.pid()) == "TTTTT"; }));
  const Screen screen({"-d", "200ms", target.id()});
  screen.expect_only("stopped");
  EXPECT_EQ(screen.first()["next"], "kill -CONT " + target.id());
  target.signal(SIGCONT);
  wait_until_asleep(target.pid());
  EXPECT_EQ(dump_kind(target.pid()), "idle");
}

TEST(Incidents, AFrozenProcessNamesItsCgroup) {
  const Cgroup cgroup(Cgroup::Job::kFreeze);
  if (!cgroup) GTEST_SKIP() << "cannot make a cgroup";
  const Target target({"incidents", "pool", "4"});
  cgroup.add(target.pid());
  EXPECT_EQ(dump_kind(target.pid()), "idle");
  cgroup.set_frozen(true);
  Screen({"-d", "200ms", target.id()}).expect_cause("stopped", {"frozen", cgroup.name()});
  cgroup.set_frozen(false);
}

TEST(IncidentsAlone, TheEndOfAChainLeads) {
  const Target outer({"/bin/sh", "-c", "sh -c '" + target_path("incidents") + " one_buffer; true'; true"});
  const Screen screen({outer.id()});
  screen.expect_cause("hot", {"incidents (", incident_line("fill")});
  EXPECT_THAT(screen.text(), Not(HasSubstr("--children")));
  ASSERT_EQ(screen.json()["groups"].size(), 1);
  EXPECT_EQ(screen.json()["groups"][0]["threads"], 1);

  const Json dump = pausestack_json({"dump", outer.id()});
  EXPECT_EQ(dump["findings"][0]["pids"], screen.first()["pids"]);
  ASSERT_EQ(dump["threads"].size(), 1);
  EXPECT_EQ(dump["threads"][0]["pid"], outer.pid());
  EXPECT_THAT(Screen({"-d", "200ms", "--no-children", outer.id()}).kinds(), Not(testing::Contains("hot")));
}

}  // namespace
}  // namespace pausestack::test
