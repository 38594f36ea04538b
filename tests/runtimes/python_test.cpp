// Python's frames, locks and tasks, on each interpreter that is installed.

#include <fmt/format.h>

#include "report/text.h"
#include "tests/support/incident.h"
#include "tests/support/programs.h"
#include "tests/support/runtimes.h"

namespace pausestack::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

class Python : public testing::TestWithParam<std::string> {};

Json python_frames(const Json& thread) {
  Json frames = Json::array();
  for (const Json& frame : thread["frames"]) {
    if (frame["kind"] == "python") frames.push_back({frame["function"], frame["file"], frame["line"]});
  }
  return frames;
}

void expect_tracebacks(const Json& dump, const Child& target) {
  const Json stacks = Json::parse(report::split_lines(target.out()).front());
  ASSERT_EQ(stacks.size(), 10U);
  for (const auto& [name, stack] : stacks.items()) {
    const Json& tid = stack["tid"];
    const auto thread = std::ranges::find_if(dump["threads"], [&](const Json& one) { return one["tid"] == tid; });
    ASSERT_NE(thread, dump["threads"].end()) << name;
    EXPECT_EQ(python_frames(*thread), stack["frames"]) << name;
    EXPECT_EQ((*thread)["end"], "complete") << name;
  }
}

TEST_P(Python, FramesAreThoseOfItsOwnTraceback) {
  const Target target(python_script(GetParam(), "stacks.py"));
  wait_until_asleep(target.pid());
  const Json dump = pausestack_json({"dump", "--args", target.id()});
  expect_tracebacks(dump, target);

  const Json chain = thread_named(dump, "chain of Python's");
  std::vector<std::string> files;
  std::map<std::string, std::string> values;
  for (const Json& frame : chain["frames"]) {
    const std::string file =
        frame["file"].is_null() ? "" : std::string(report::base_name(frame["file"].get<std::string>()));
    if (file == "stacks.py" || file == "bridge.c") files.push_back(file);
    for (const Json& argument : file == "stacks.py" ? frame.value("args", Json::array()) : Json::array())
      values[argument["name"]] = argument["value"];
  }
  EXPECT_THAT(files, ElementsAre("bridge.c", "stacks.py", "bridge.c", "stacks.py", "stacks.py"));
  EXPECT_EQ(lines_in(chain, "bridge.c").back(), mark("python/bridge.c", "call_back"));
  EXPECT_EQ(values["count"], "-1099511627776");
  EXPECT_EQ(values["text"], "'naïve'");
  EXPECT_EQ(values["nothing"], "None");
}

TEST_P(Python, TasksHaveTheirAwaitChains) {
  const Target target(python_script(GetParam(), "hangs.py", "tasks"));
  wait_until_asleep(target.pid());
  const Json dump = pausestack_json({"dump", target.id()});
  std::map<std::vector<int>, int> chains;
  for (const Json& task : dump["tasks"]) {
    EXPECT_EQ(task["kind"], "asyncio");
    EXPECT_EQ(task["state"], "waiting");
    ++chains[lines_in(task, "hangs.py")];
    if (task["name"] == "Task-1") {
      EXPECT_EQ(task["wait"]["object"], "consumer");
    }
  }
  const auto at = [](const std::string& name) { return mark("python/hangs.py", name); };
  const std::map<std::vector<int>, int> expected = {{{at("fetch"), at("handle")}, 19},
                                                    {{at("slow"), at("handle")}, 1},
                                                    {{at("rows"), at("consume")}, 1},
                                                    {{at("main")}, 1}};
  EXPECT_EQ(chains, expected);
  EXPECT_THAT(pausestack_text({"dump", target.id()}), HasSubstr("\n19 tasks: "));
}

TEST_P(Python, CyclesOfRecursiveLocksAndImportsAreDeadlocks) {
  for (const auto& [mode, lock] :
       {std::pair("rlocks", "destination.lock"), {"imports", "the import lock of needs_lock"}}) {
    const Target target(python_script(GetParam(), "hangs.py", mode));
    wait_until_asleep(target.pid());
    const Json dump = pausestack_json({"dump", target.id()});
    EXPECT_EQ(dump["verdict"], "deadlocked") << mode;
    EXPECT_THAT(dump["findings"][0]["text"], HasSubstr(lock));
  }
  const Target healthy(python_script(GetParam(), "hangs.py", "ordered_rlocks"));
  EXPECT_NE(pausestack_json({"dump", healthy.id()})["verdict"], "deadlocked");
}

TEST_P(Python, CodeAtAnOldAddressIsNotMistakenForTheOld) {
  const Target target(python_script(GetParam(), "work.py", "reuse"));
  pausestack_text({"record", "--stop", "running", "-n", "300", "-i", "1ms", target.id()});
  std::set<std::string> seen;
  for (const Json& sample : all_samples()) {
    for (const Json& frame : python_frames(sample)) {
      const std::string name = frame[0];
      if (!name.starts_with('f')) continue;
      seen.insert(name);
      EXPECT_EQ(frame[1], "m" + name.substr(1));
      EXPECT_THAT(frame[2].get<int>(), testing::AnyOf(1, std::stoi(name.substr(1))));
    }
  }
  EXPECT_GE(seen.size(), 10U);
}

INSTANTIATE_TEST_SUITE_P(Each, Python, testing::ValuesIn(pythons()), runtime_name);

TEST(PythonBuilds, ACoreFileHasFramesAndTasks) {
  const Target stacks(python_script(kDebianPython, "stacks.py"));
  const Target tasks(python_script(kDebianPython, "hangs.py", "tasks"));
  wait_until_asleep(stacks.pid());
  wait_until_asleep(tasks.pid());
  shell(fmt::format("gcore {} {}", stacks.id(), tasks.id()));
  expect_tracebacks(pausestack_json({"dump", "core." + stacks.id()}), stacks);
  EXPECT_EQ(pausestack_json({"dump", "core." + tasks.id()})["tasks"].size(), 22U);
}

TEST(PythonBuilds, InsideAnotherProgramAndInASubinterpreter) {
  write_text("nap.py", "import time\ndef nap():\n    print('ready', flush=True) or time.sleep(1000)\nnap()\n");
  const std::string compile =
      "cc -g -O2 $(/usr/bin/python3-config --includes) " + source_path("tests/targets/python/host.c");
  shell(compile + " -o shared $(/usr/bin/python3-config --embed --ldflags)");
  // From Debian 13 on the archive lacks the functions of hashlib, so they become aliases of one that it has.
  shell(R"(nm $(/usr/bin/python3-config --configdir)/libpython3*-pic.a 2>/dev/null |
           awk '$1 == "U" && /Hacl/ { print "PROVIDE(" $2 " = Py_Exit);" }' > aliases.ld)");
  shell(compile + " -s -o linked $(/usr/bin/python3-config --configdir)/libpython3*-pic.a -lm -lz -lexpat aliases.ld");
  for (const auto& [program, setting] :
       {std::pair("./shared", "A=1"), {"./shared", "IN_SUBINTERPRETER=1"}, {"./linked", "A=1"}}) {
    const Target target({program, "nap.py"}, {.environment = {setting}});
    wait_until_asleep(target.pid());
    const Json thread = pausestack_json({"dump", target.id()})["threads"][0];
    EXPECT_EQ(python_frames(thread), Json::parse(R"([["nap", "nap.py", 3], ["<module>", "nap.py", 4]])"))
        << program << setting;
    if (program == std::string("./shared")) {
      EXPECT_THAT(pausestack_text({"dump", target.id()}), HasSubstr("run_script"));
    }
  }
}

TEST(PythonBuilds, ChildrenInAVirtualEnvironment) {
  shell(fmt::format("{} -m venv --without-pip env", kDebianPython));
  const Target target(python_script(scratch() / "env/bin/python3", "hangs.py", "children"));
  EXPECT_TRUE(eventually([&] {
    const Json threads = pausestack_json({"dump", "--children", target.id()})["threads"];
    return std::ranges::count_if(threads, [](const Json& thread) {
             return std::ranges::count(lines_in(thread, "hangs.py"), mark("python/hangs.py", "child")) == 1;
           }) == 2;
  }));
}

TEST(PythonBuilds, InNamespacesOfItsOwn) {
  SKIP_UNLESS_ROOT();
  Arguments command = python_script(kDebianPython, "hangs.py", "rlocks");
  command.insert(command.begin(), {"/usr/bin/unshare", "--pid", "--mount-proc", "--kill-child"});
  const Target target(command);
  EXPECT_TRUE(eventually([&] {
    return pausestack_json({"dump", "--children", target.id()})["verdict"] == "deadlocked";
  }));
}

TEST(PythonBuilds, AnUnknownVersionHasNativeFramesAndSaysWhy) {
  shell(
      R"(perl -0777 -pe 's/cpython-3\d\d\0/cpython-399\0/g; s/(xdebugpy..).\x03/$1\x63\x03/s' /usr/bin/python3 >python3 && chmod +x python3)");
  const Target target({"./python3", "-c", "import time; print('ready', flush=True); time.sleep(1000)"});
  const Json dump = pausestack_json({"dump", target.id()});
  EXPECT_THAT(python_frames(dump["threads"][0]), testing::IsEmpty());
  EXPECT_THAT(dump["notes"].dump(), HasSubstr("this is Python 3.99"));
}

TEST(PythonViews, AllShowTheUsersLinesUnlessNativeOnly) {
  const Target target(python_script(kDebianPython, "work.py", "alone"));
  pausestack_text({"record", "-n", "100", "-i", "2ms", target.id()});
  const int line = mark("python/work.py", "count");
  EXPECT_THAT(pausestack_text({"annotate"}), HasSubstr("for _ in range(1000): pass"));
  EXPECT_THAT(pausestack_text({"report", "--focus", fmt::format("work.py:{}", line)}), HasSubstr("count"));
  for (const char* format : {"folded", "speedscope", "callgrind", "html"})
    EXPECT_THAT(pausestack_text({"export", "--format", format}), HasSubstr("alone")) << format;
  EXPECT_THAT(Json(all_samples()).dump(), HasSubstr("_PyEval_EvalFrameDefault"));
  EXPECT_THAT(pausestack_text({"report", "--native-only"}), Not(HasSubstr("work.py:")));
  EXPECT_THAT(pausestack_text({"dump", "--native-only", target.id()}), Not(HasSubstr("work.py:")));
}

TEST(PythonLocks, TheGilHasItsHolderAndAPoolsQueueIsKnown) {
  const Target stuck(python_script(kDebianPython, "hangs.py", "gil_and_mutex"));
  EXPECT_THAT(dump_of_kind(stuck.id(), "deadlock")["findings"][0]["text"], HasSubstr("for the GIL, held by"));
  const Target pool(python_script(kDebianPython, "hangs.py", "pool"));
  wait_until_asleep(pool.pid());
  EXPECT_EQ(dump_kind(pool.pid()), "idle");
}

TEST(PythonReadsAlone, WithoutAStopTornFramesAreDroppedAndCounted) {
  SKIP_UNLESS_ROOT();
  // A real-time thread keeps its core, so its frames change as they are read.
  const Target target(python_script(kDebianPython, "work.py", "shares"));
  shell("chrt --rr --pid 1 " + target.id());
  const Json report = pausestack_json({"record", "--stop", "none", "-n", "500", "-i", "1ms", target.id()});
  EXPECT_THAT(report["notes"].dump(),
              testing::ContainsRegex("[1-9][0-9]* of [0-9]+ reads of Python's frames were torn"));
  const std::set<std::string> calls = {"<module> shares", "shares compute", "shares in_c",        "shares called_back",
                                       "shares nap",      "compute add",    "called_back compute"};
  size_t checked = 0;
  for (const Json& sample : all_samples()) {
    const Json frames = python_frames(sample);
    for (size_t i = 1; i < frames.size() && frames[i - 1][1].get<std::string>().ends_with("work.py"); ++i) {
      const std::string call = frames[i][0].get<std::string>() + " " + frames[i - 1][0].get<std::string>();
      if (!call.ends_with("<dictcomp>")) {
        EXPECT_THAT(calls, Contains(call));
      }
      ++checked;
    }
  }
  EXPECT_GT(checked, 200U);
}

class PythonAlone : public testing::TestWithParam<std::string> {};

void expect_shares_of_its_own_clock(const std::string& python, double bound, const Setup& setup = {}) {
  Target target(python_script(python, "work.py", "shares"), setup);
  const Json report = pausestack_json(
      {"record", "--max-hold", "50", "--by", "function", "-n", "7000", "-i", "1ms", target.id()}, setup);
  const Json spent = target.finish();
  if (report["notes"].dump().find("Without perf events") != std::string::npos)
    skip_test("needs perf events, as stops misjudge turns of a quarter of a millisecond");
  const auto share = [&](const std::string& name) {
    return row_of(report["groups"][0], name)["fraction"].get<double>();
  };
  for (const std::string name : {"in_c", "called_back", "nap"}) EXPECT_NEAR(share(name), spent[name], bound) << name;
  EXPECT_NEAR(1 - share("in_c") - share("called_back") - share("nap"), spent["compute"], bound);
}

TEST_P(PythonAlone, SharesAreThoseOfItsOwnClock) {
  SKIP_UNLESS_ROOT();
  expect_shares_of_its_own_clock(GetParam(), share_bound(7000));
}

// Its helper mostly gets the core when the script has gone to sleep, and that is no sample of its running.
TEST(PythonReadsAlone, APlainUserFindsAScriptThatNapsWhereItRuns) {
  constexpr double kPlainUsersBound = 0.05;
  expect_shares_of_its_own_clock("/usr/bin/python3", kPlainUsersBound, {.unprivileged = true});
}

INSTANTIATE_TEST_SUITE_P(Each, PythonAlone, testing::ValuesIn(pythons()), runtime_name);

}  // namespace
}  // namespace pausestack::test
