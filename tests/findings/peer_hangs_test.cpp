// Hangs that are up to another process, and what must not be taken for a hang.
#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "tests/support/cgroup.h"
#include "tests/support/cores.h"
#include "tests/support/incident.h"

namespace pausestack::test {
namespace {

std::string child_of(const Child& target) { return std::to_string(std::stoi(target.out())); }

std::string peers_line(const std::string& name) { return fmt::format("peers.cpp:{}", mark("peers.cpp", name)); }

Screen brief_screen(const Child& target) { return Screen({"-d", "500ms", target.id()}); }

void expect_no_hang(const std::string& scenario) {
  const Target twin({"peers", scenario, "healthy"});
  EXPECT_THAT(brief_screen(twin).kinds(), Not(testing::Contains(testing::AnyOf("blocked", "deadlock")))) << scenario;
}

TEST(Peers, AListenerThatDoesNotAcceptIsNamedWithItsQueue) {
  for (const std::string scenario : {"unix_backlog", "tcp_backlog"}) {
    Target target({"peers", scenario}, dumping_core());
    wait_until_asleep(target.pid());
    brief_screen(target).expect_cause(
        "blocked", {"process " + child_of(target), "its queue is full, with 3", peers_line("connect")});
    EXPECT_EQ(pausestack_json({"dump", target.id()})["threads"][0]["wait"]["backlog"],
              Json({{"queued", 3}, {"limit", 2}}));
    expect_no_hang(scenario);
    if (!kernel_writes_cores()) continue;
    EXPECT_THAT(pausestack_json({"dump", "--core", make_kernel_core(target, SIGQUIT)})["findings"][0]["text"],
                testing::ContainsRegex("in connect to (@orders|127.0.0.1)"));
  }
}

TEST(Peers, APeerThatAcceptsLateIsNamedBeforeAndAfter) {
  const Target target({"peers", "late_accept"});
  wait_until_asleep(target.pid());
  brief_screen(target).expect_cause("blocked", {"process " + child_of(target), "yet to accept: its queue has 1"});
  std::filesystem::remove(scratch() / "pausestack.jsonl");
  const Child sampler(product({"-d", "1h", target.id()}));
  wait_for_a_pause();
  kill(std::stoi(target.out()), SIGTERM);
  EXPECT_TRUE(eventually([&] {
    const Json wait = pausestack_json({"samples", "--all"})["pauses"].back()["threads"][0]["wait"];
    return wait["backlog"].is_null() && wait["owners"].size() == 1 &&
           wait["owners"][0]["pid"].dump() == child_of(target);
  }));
}

TEST(Peers, ABlockedWriteHasItsReaderAndTheBytesUnread) {
  for (const std::string scenario : {"pipe", "unix", "tcp"}) {
    const Target target({"peers", scenario});
    wait_until_asleep(target.pid());
    brief_screen(target).expect_cause("blocked", {"process " + child_of(target), "bytes unread", peers_line("write")});
    // A write to TCP may be blocked halfway, and some of it be on its way.
    const uint64_t written =
        std::stoull(shell(fmt::format("sed -n 's/wchar: //p' /proc/{}/io", target.pid()))) - target.out().size();
    const double unread = pausestack_json({"dump", target.id()})["threads"][0]["wait"]["unread_bytes"];
    EXPECT_NEAR(unread, static_cast<double>(written), scenario == "tcp" ? 4096 : 0) << scenario;
    expect_no_hang(scenario);
  }
}

TEST(Peers, ACycleOfWritesIsADeadlockOnlyWithoutATimeout) {
  const auto dump_of = [](const Target& target) {
    wait_until_asleep(target.pid());
    wait_until_asleep(std::stoi(target.out()));
    return pausestack_json({"dump", "--children", target.id()});
  };
  EXPECT_EQ(dump_of(Target({"peers", "writers"}))["verdict"], "deadlocked");
  const Json timed = dump_of(Target({"peers", "writers", "timed"}));
  EXPECT_EQ(timed["verdict"], "stuck");
  EXPECT_EQ(timed["threads"][0]["wait"]["timed"], true);
}

TEST(Peers, EachFormOfACallHasItsObject) {
  const Target target({"peers", "forms"});
  wait_until_asleep(target.pid());
  const Json dump = pausestack_json({"dump", target.id()});
  for (const std::string name : {"from_offset", "from_end", "backwards", "splice_in", "splice_out", "tee", "sendfile",
                                 "own_group", "group", "id_group", "id_descriptor"}) {
    const Json wait = thread_named(dump, name)["wait"];
    ASSERT_EQ(wait["owners"].size(), 1U) << name << wait;
    EXPECT_EQ(wait["owners"][0]["pid"].dump(), child_of(target)) << name;
  }
  const auto object_of = [&](const std::string& name) { return thread_named(dump, name)["wait"]["object"].dump(); };
  EXPECT_EQ(object_of("splice_in"), object_of("tee"));
  EXPECT_EQ(object_of("splice_out"), object_of("sendfile"));
  EXPECT_NE(object_of("splice_in"), object_of("splice_out"));
  EXPECT_THAT(object_of("signal"), HasSubstr("SIGUSR2"));
  EXPECT_THAT(object_of("netlink"), HasSubstr("netlink"));
  if (thread_named(dump, "mptcp")["wait"]["syscall"] != "accept") GTEST_SKIP() << "needs MPTCP";
  EXPECT_THAT(object_of("mptcp"), HasSubstr("listening on 127.0.0.1:"));
}

TEST(Peers, WhatIsNotServedNamesItsServer) {
  const std::map<std::string, Arguments> cases = {
      {"userfault", {"in a page fault", "userfaultfd", peers_line("touch")}},
      {"fuse_page", {"in a page fault", "FUSE file system", peers_line("touch")}},
      {"fuse_call", {"mount/file", "FUSE file system", peers_line("read_file")}}};
  for (const auto& [scenario, words] : cases) {
    const Target target({"peers", scenario});
    if (target.out().starts_with("no ")) GTEST_SKIP() << "needs root, FUSE and userfaultfd";
    ASSERT_TRUE(eventually([&] { return dump_kind(target.pid()) == "blocked"; })) << scenario;
    const Screen screen = brief_screen(target);
    EXPECT_EQ(screen.first()["kind"], "blocked");
    for (const std::string& word : words) EXPECT_THAT(screen.first()["text"], HasSubstr(word));
    EXPECT_THAT(screen.first()["text"], HasSubstr("process " + child_of(target)));
    expect_no_hang(scenario);
  }
}

class Pipeline {
 public:
  Pipeline() { wait_until_asleep(shell_.pid()); }
  [[nodiscard]] std::string id() const { return shell_.id(); }
  [[nodiscard]] std::string stage(const std::string& name) const {
    std::string pid;
    eventually([&] { return !(pid = shell(fmt::format("pgrep -x -P {} {} | tr -d '\\n'", id(), name))).empty(); });
    return pid;
  }

 private:
  Child shell_{{"/bin/sh", "-c", "yes | cat | wc -c"}};
};

TEST(Peers, AStoppedStageIsTheCauseAndNoDeadlock) {
  const Pipeline pipeline;
  const std::string cat = pipeline.stage("cat");
  EXPECT_NE(dump_kind(std::stoi(pipeline.id())), "stopped");
  // Where the stop finds it is a matter of chance.
  for (int round = 0; round < 3; ++round) {
    kill(std::stoi(cat), SIGSTOP);
    for (const std::string name : {"yes", "wc"}) wait_until_asleep(std::stoi(pipeline.stage(name)));
    const Json dump = pausestack_json({"dump", "--children", pipeline.id()});
    EXPECT_EQ(dump["verdict"], "stuck");
    EXPECT_EQ(dump["findings"][0]["kind"], "stopped");
    EXPECT_THAT(dump["findings"][0]["text"],
                testing::ContainsRegex(fmt::format(R"(^cat \({}\).*Waiting for it: .*yes .*wc )", cat)));
    EXPECT_EQ(pausestack_json({"dump", pipeline.stage("wc")})["findings"][0]["next"], "kill -CONT " + cat);
    kill(std::stoi(cat), SIGCONT);
  }
}

TEST(Peers, AFrozenStageComesWithTheCommandThatThawsIt) {
  const Pipeline pipeline;
  const Cgroup group(Cgroup::Job::kFreeze);
  if (!group) GTEST_SKIP() << "needs root and cgroups";
  group.add(std::stoi(pipeline.stage("cat")));
  group.set_frozen(true);
  const Json dump = pausestack_json({"dump", "--children", pipeline.id()});
  EXPECT_NE(dump["verdict"], "deadlocked");
  EXPECT_EQ(dump["findings"][0]["kind"], "stopped");
  shell(dump["findings"][0]["next"]);
  EXPECT_NE(dump_kind(std::stoi(pipeline.id())), "stopped");
}

TEST(Peers, AProcessThatADebuggerHoldsNamesThat) {
  SKIP_UNLESS_ROOT();
  const Target target({"hazards", "busy"});
  const Child debugger(
      {"gdb", "-nx", "-batch", "--readnever", "-ex", "shell echo attached; sleep 100", "-p", target.id()});
  debugger.wait_for_output("attached");
  brief_screen(target).expect_cause("stopped", {"the tracer process " + debugger.id()});
}

TEST(Verdicts, FollowingDoesNotMakeABlockedBuildWork) {
  write_text("Makefile", "all:\n\t@echo ready; sleep 1000; true\n");
  const Target make({"/usr/bin/make"});
  ASSERT_TRUE(eventually([&] {
    return pausestack_text({"dump", make.id()}).find("slept throughout") != std::string::npos;
  }));
  const Json dump = pausestack_json({"dump", "--follow", make.id()});
  EXPECT_EQ(dump["threads"].size(), 3U);
  EXPECT_EQ(dump["verdict"], "stuck");
}

TEST(Verdicts, TheOrderOfMergedRecordingsMakesNoDifference) {
  for (const std::string scenario : {"spin", "locks"}) {
    const Target target({"waits", scenario});
    pausestack_text({"-n", "40", "-i", "1ms", "-o", scenario, target.id()});
  }
  EXPECT_EQ(pausestack_json({"report", "spin", "locks"})["verdict"], "spinning");
  EXPECT_EQ(pausestack_json({"report", "locks", "spin"})["verdict"], "spinning");
}

TEST(Verdicts, AProgramThatExitsWhileItIsLookedAtIsNotStuck) {
  const Target target({"/bin/sh", "-c", "echo ready; exec sleep 1000"});
  wait_until_asleep(target.pid());
  pausestack_text({"dump", "-o", "asleep", target.id()});
  EXPECT_EQ(pausestack_json({"report", "asleep"})["verdict"], "stuck");
  shell(R"(sed 's/{"type":"end",/&"target_exited":true,/' asleep >exited)");
  const Json report = pausestack_json({"report", "exited"});
  EXPECT_EQ(report["verdict"], "working");
  EXPECT_THAT(report["findings"][0]["text"], HasSubstr("exited"));
}

TEST(Verdicts, ARetryLoopsRateLeavesOutTimeInWhichWeStoodStill) {
  const Target holder({"incidents", "hold_lock"});
  const Target target({"incidents", "take_lock"});
  Child sampler(product({"record", "--json", "-d", "2s", "-i", "3ms", target.id()}));
  wait_for_a_pause();
  sampler.signal(SIGSTOP);
  std::this_thread::sleep_for(std::chrono::milliseconds(700));
  sampler.signal(SIGCONT);
  EXPECT_THAT(Json::parse(sampler.wait().out)["findings"][0]["text"],
              testing::ContainsRegex("woke (1[6-9]|2[01])[.0-9]* times"));
}

}  // namespace
}  // namespace pausestack::test
