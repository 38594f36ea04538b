// Java's frames, locks and virtual threads, on each JDK that is installed.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>
#include <regex>

#include "report/text.h"
#include "tests/fuzz/java_memory.h"
#include "tests/support/cores.h"
#include "tests/support/incident.h"
#include "tests/support/programs.h"
#include "tests/support/runtimes.h"

namespace pausestack::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

class Java : public testing::TestWithParam<std::string> {};

int release_of(const std::string& java) {
  const std::string version = shell(java + " -version 2>&1 | grep -om1 '\"[0-9.]*'").substr(1);
  return version.starts_with("1.") ? 8 : std::stoi(version);
}

// "Class.method File.java:line" of each frame that no release of Java hides in a stack trace.
void add_java_frame(const std::string& function, std::string_view file, int line, Arguments& frames) {
  const bool may_be_hidden = function.starts_with("java.lang.invoke.") ||
                             function.find("$$Lambda") != std::string::npos || function == "java.lang.Thread.runWith" ||
                             function.ends_with("Accessor.invokeImpl");
  if (!may_be_hidden) frames.push_back(fmt::format("{} {}:{}", function, report::base_name(file), line));
}

Arguments java_frames(const Json& thread) {
  Arguments frames;
  for (const Json& frame : thread["frames"]) {
    if (frame["kind"] == "java")
      add_java_frame(frame["function"], frame["file"].get<std::string>(),
                     frame["line"].is_null() ? 0 : frame["line"].get<int>(), frames);
  }
  return frames;
}

void expect_stack_traces(const Json& dump, const Child& target) {
  const Json traces = Json::parse(report::split_lines(target.out()).front());
  ASSERT_EQ(traces.size(), 12U);
  for (const auto& [name, trace] : traces.items()) {
    Arguments expected;
    for (const Json& frame : trace) add_java_frame(frame[0], frame[1].get<std::string>(), frame[2], expected);
    const Json thread = thread_named(dump, name);
    EXPECT_EQ(java_frames(thread), expected) << name;
    EXPECT_EQ(thread["end"], "complete") << name;
  }
}

TEST_P(Java, FramesAreThoseOfItsOwnStackTraces) {
  const Target target(java_program(GetParam(), {"-Xbatch", "Stacks"}));
  const Json dump = pausestack_json({"dump", target.id()});
  expect_stack_traces(dump, target);

  std::vector<std::string> inlined;
  for (const Json compiled = thread_named(dump, "compiled"); const Json& frame : compiled["frames"]) {
    if (frame["kind"] == "java" && frame["inlined"] == true) inlined.push_back(frame["function"]);
  }
  EXPECT_THAT(inlined, testing::IsSupersetOf({"Stacks.leaf", "Stacks.middle"}));
  Arguments calls = functions_of(thread_named(dump, "through C"));
  std::erase_if(calls, [](const std::string& name) { return name.find("Stacks.call") != 0 && name != "call_back"; });
  EXPECT_THAT(calls, ElementsAre("Stacks.callBack", "call_back", "Stacks.callOut", "Stacks.callBack", "call_back",
                                 "Stacks.callOut", "Stacks.callBack"));
}

// Each waiter's name, and that of the thread which it waits for.
std::map<std::string, std::string> owners_by_name(const Json& dump) {
  std::map<std::string, std::string> owners;
  for (const Json& thread : dump["threads"]) {
    const bool has_owner =
        thread["wait"].is_object() && !thread["wait"]["owners"].empty() && thread["wait"]["kind"] != "child";
    if (has_owner && thread["name"] != "java")
      owners[thread["name"]] = thread_with_id(dump, thread["wait"]["owners"][0]["tid"])["name"];
  }
  return owners;
}

const Arguments kCycles = {"Hangs", "monitors", "locks", "mixed", "classes", "notified", "future"};
const std::map<std::string, std::string> kOwnersInCycles = {
    {"monitors 0", "monitors 1"}, {"monitors 1", "monitors 0"}, {"locks 0", "locks 1"},
    {"locks 1", "locks 2"},       {"locks 2", "locks 0"},       {"mixed 0", "mixed 1"},
    {"mixed 1", "mixed 2"},       {"mixed 2", "mixed 0"},       {"classes 0", "classes 1"},
    {"classes 1", "classes 0"},   {"notified 0", "notified 1"}, {"notified 1", "notified 0"},
    {"future 0", "future 1"},     {"future 1", "future 0"}};

TEST_P(Java, CyclesOfEveryKindOfLockAreDeadlocks) {
  const Target target(java_program(GetParam(), kCycles));
  const Json dump = dump_of_kind(target.id(), "deadlock");
  const std::map<std::string, std::string> owners = owners_by_name(dump);
  EXPECT_EQ(owners, kOwnersInCycles);
  EXPECT_THAT(unwrapped(pausestack_text({"dump", "--all-frames", target.id()})),
              testing::AllOf(HasSubstr("the monitor of class Hangs"), HasSubstr("the ReentrantLock Hangs.STOCK"),
                             HasSubstr("the Object monitor Hangs.LEDGER"), HasSubstr("mutex native_lock"),
                             HasSubstr("the initialisation of class Hangs$Left")));

  // jstack knows only some of them.
  const std::string theirs =
      unwrapped(shell(fmt::format("{0}/jstack -l {1}; rm -f /tmp/.java_pid{1}",
                                  std::filesystem::path(GetParam()).parent_path().string(), target.id())));
  const std::regex link(R"re("([^"]+)": waiting [^"]* held by "([^"]+)")re");
  int links = 0;
  for (auto found = std::sregex_iterator(theirs.begin(), theirs.end(), link); found != std::sregex_iterator();
       ++found, ++links)
    EXPECT_EQ(owners.at(found->str(1)), found->str(2));
  EXPECT_GE(links, 5);
}

// The flags for each way in which that release can lay out its objects, move them or lock them.
std::vector<Arguments> heap_variants(int release) {
  std::vector<Arguments> variants = {
      {"-XX:+UseG1GC"}, {"-XX:+UseSerialGC", "-XX:-UseCompressedOops"}, {"-XX:+UseParallelGC"}};
  if (release >= 17) variants.insert(variants.end(), {{"-XX:+UseZGC"}, {"-XX:+UseShenandoahGC"}});
  if (release == 17) variants.back().push_back("-XX:-UseCompressedClassPointers");
  if (release == 21)
    variants.push_back({"-XX:+UseZGC", "-XX:+ZGenerational", "-XX:+UnlockExperimentalVMOptions", "-XX:LockingMode=2"});
  if (release == 25) variants.insert(variants.end(), {{"-XX:+UseCompactObjectHeaders"}, {"-XX:LockingMode=1"}});
  return variants;
}

TEST_P(Java, OwnersAreNeverWrongWhileACollectorMovesThem) {
  for (Arguments arguments : heap_variants(release_of(GetParam()))) {
    SCOPED_TRACE(fmt::to_string(fmt::join(arguments, " ")));
    arguments.insert(arguments.end(), kCycles.begin(), kCycles.end());
    arguments.emplace_back("garbage");
    const Target target(java_program(GetParam(), arguments));
    // A thread that is read during a collection has no owner in that dump.
    std::map<std::string, std::string> seen;
    EXPECT_TRUE(eventually([&] {
      for (const auto& [waiter, owner] : owners_by_name(pausestack_json({"dump", target.id()}))) {
        if (!kOwnersInCycles.contains(waiter)) continue;
        EXPECT_EQ(owner, kOwnersInCycles.at(waiter));
        seen[waiter] = owner;
      }
      return seen.size() == kOwnersInCycles.size();
    }));
  }
}

// The Java functions of each sample that was read of the main thread, outermost first. It has to be whole nearly
// always.
Arguments running_stacks(const Target& target, double least_whole, int interval_ms = 1) {
  pausestack_text({"record", "-n", "600", "-i", fmt::format("{}ms", interval_ms), target.id()});
  Arguments stacks;
  double read = 0;
  for (Json pauses = pausestack_json({"samples", "--all", "--thread", "main"})["pauses"]; const Json& pause : pauses) {
    for (const Json& sample : pause["threads"]) {
      if (sample["name"] != "main" || sample["frames"].empty()) continue;
      ++read;
      std::string stack;
      for (const std::string& frame : java_frames(sample)) stack.insert(0, frame, 0, frame.find(' ') + 1);
      if (sample["end"] == "complete") stacks.push_back(stack);
    }
  }
  EXPECT_GT(read, 100);
  EXPECT_GE(static_cast<double>(stacks.size()), least_whole * read);
  return stacks;
}

TEST_P(Java, ARunningThreadHasNoFrameTooManyOrTooFew) {
  const std::string lambda = "Work.lambda[^ ]* ";
  const std::regex chain(fmt::format(
      "Work.main Work.chain ({0}(Work.a ({0}(Work.b ({0}(Work.c ({0}(Work.d (java.lang.Object.clone )?)?)?)?)?)?)?)?)?",
      lambda));
  const std::vector<Arguments> modes = {{"-XX:-Inline"},
                                        {"-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet",
                                         "-XX:CompileCommand=exclude,Work::b", "-XX:CompileCommand=exclude,Work::d"}};
  for (Arguments arguments : modes) {
    arguments.insert(arguments.end(), {"Work", "chain"});
    std::set<std::string> seen;
    for (const std::string& stack : running_stacks(Target(java_program(GetParam(), arguments)), 0.98)) {
      ASSERT_TRUE(std::regex_match(stack, chain)) << arguments.front() << ": " << stack;
      seen.insert(stack);
    }
    EXPECT_GE(seen.size(), 10U);
  }
}

TEST_P(Java, CodeAtAnOldAddressIsNotMistakenForTheOld) {
  const std::regex twins(R"(Twin(\d\d)\.run (Work\$Twin\1\.spin\1 (Work\.chase )?)?$)");
  std::set<std::string> seen;
  const Target target(java_program(GetParam(), {"Work", "reuse"}));
  // A class that is gone before its sample is decoded ends that stack. None is decoded until the symbols have been
  // read.
  for (int interval_ms = 2; seen.size() < 3 && interval_ms <= 32; interval_ms *= 4) {
    for (const std::string& stack : running_stacks(target, 0, interval_ms)) {
      ASSERT_THAT(stack, testing::StartsWith("Work.main Work.reuse "));
      if (stack.find(".run ") == std::string::npos || stack.find("Twin") == std::string::npos ||
          stack.find("ClassLoader") != std::string::npos)
        continue;
      std::smatch match;
      ASSERT_TRUE(std::regex_search(stack, match, twins)) << stack;
      seen.insert(match[1]);
    }
  }
  EXPECT_GE(seen.size(), 3U);
}

TEST_P(Java, VirtualThreadsAreTasks) {
  if (release_of(GetParam()) < 21) GTEST_SKIP() << "it has none";
  const Target target(java_program(GetParam(), {source_path("tests/targets/java/Virtual.java"), "spin"}));
  const auto at = [](const std::string& name) { return mark("java/Virtual.java", name); };
  std::vector<int> spinning(20, at("descend"));
  spinning.push_back(at("spinner"));
  ASSERT_TRUE(eventually([&] {
    std::map<std::vector<int>, int> stacks;
    for (const Json dump = pausestack_json({"dump", target.id()}); const Json& task : dump["tasks"]) {
      EXPECT_EQ(task["kind"], "virtual_thread");
      std::vector<int> lines = lines_in(task, "Virtual.java");
      if (task["state"] == "running" && !lines.empty()) lines.erase(lines.begin());
      if (task["end"] == "complete") ++stacks[lines];
    }
    const std::map<std::vector<int>, int> expected = {
        {{at("reserve"), at("order")}, 50},
        {{at("nap"), at("hold")}, 1},
        {{at("park"), at("pause"), at("pause"), at("pause"), at("parker")}, 1},
        {spinning, 1}};
    EXPECT_THAT(stacks, testing::IsSubsetOf(expected));
    return stacks == expected || HasFailure();
  }));
  EXPECT_THAT(
      unwrapped(pausestack_text({"dump", target.id()})),
      testing::ContainsRegex("50 virtual threads were waiting for the ReentrantLock .* The holder is virtual thread"));
}

TEST_P(Java, ACoreFileHasFramesAndOwners) {
  SKIP_UNLESS_KERNEL_WRITES_CORES();
  Target stacks(java_program(GetParam(), {"-Xbatch", "Stacks"}), dumping_core());
  expect_stack_traces(pausestack_json({"dump", make_kernel_core(stacks, SIGABRT, "stacks")}), stacks);
  Target hangs(java_program(GetParam(), kCycles), dumping_core());
  dump_of_kind(hangs.id(), "deadlock");
  EXPECT_EQ(owners_by_name(pausestack_json({"dump", make_kernel_core(hangs, SIGABRT, "hangs")})), kOwnersInCycles);
}

INSTANTIATE_TEST_SUITE_P(Each, Java, testing::ValuesIn(javas()), runtime_name);

TEST(JavaBuilds, NativeCodeWithoutUnwindInformationLosesNoJavaFrame) {
  shell("cc -O2 -s -fno-asynchronous-unwind-tables -shared -fPIC -o libbridge.so " +
        source_path("tests/targets/java/bridge.c"));
  const Target target(java_program(kDebianJava, {"-Xbatch", "Stacks"}));
  expect_stack_traces(pausestack_json({"dump", target.id()}), target);
  expect_stack_traces(pausestack_json({"dump", "--unwinder", "libunwind", target.id()}), target);
}

TEST(JavaBuilds, InAContainerWithAJdkThatTheHostDoesNotHave) {
  SKIP_UNLESS_ROOT();
  require_program("java");
  const std::string home = std::filesystem::canonical(kDebianJava).parent_path().parent_path();
  std::filesystem::create_directory(scratch() / "jdk");
  Arguments command = java_program(scratch() / "jdk/bin/java", kCycles);
  command.insert(command.begin(), {"/usr/bin/unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c",
                                   "mount --bind " + home + R"( jdk && exec "$@")", "-"});
  const Target target(command);
  EXPECT_TRUE(eventually([&] {
    return owners_by_name(pausestack_json({"dump", "--children", target.id()})) == kOwnersInCycles;
  }));
}

TEST(JavaBuilds, ALaunchedOneHasFramesInEveryThread) {
  Arguments command = java_program(kDebianJava, {"-Dawait=FinalizerThread.run", "Hangs"});
  command.insert(command.begin(), {"record", "-i", "5ms", "-o", "pausestack.jsonl", "--"});
  pausestack_text(command);
  // It falls asleep for good while the JVM is starting.
  const auto is_finalizer = [](const Json& sample) {
    return std::ranges::count(functions_of(sample), "java.lang.ref.Finalizer$FinalizerThread.run") == 1;
  };
  EXPECT_GE(std::ranges::count_if(all_samples(), is_finalizer), 10);
}

TEST(JavaBuilds, AnUnknownReleaseHasNativeFramesAndOneNote) {
  const Target target(java_program(kDebianJava, {"Hangs", "monitors"}));
  shell(fmt::format(
      "gdb -nx -batch --readnever -p {} -ex \"set var *(int*)&'Abstract_VM_Version::_vm_major_version' = 99\"",
      target.id()));
  const Json dump = pausestack_json({"dump", target.id()});
  EXPECT_THAT(java_frames(thread_named(dump, "monitors 0")), IsEmpty());
  EXPECT_THAT(functions_of(thread_named(dump, "monitors 0")), Contains("ObjectMonitor::enter"));
  EXPECT_THAT(dump["notes"].get<Arguments>(),
              Contains(HasSubstr("JDK 99 is not one that this pausestack knows")).Times(1));
}

TEST(JavaBuilds, DamagedMemoryIsReadInBoundedTime) {
  const Target target(java_program(kDebianJava, kCycles));
  dump_of_kind(target.id(), "deadlock");
  const java_memory::Jvm jvm(target.pid());
  const java_memory::Findings whole = jvm.read({});
  EXPECT_GT(whole.calls, 100U);
  EXPECT_EQ(whole.waits, kOwnersInCycles.size() - 1);  // The native lock is not Java's.
  std::mt19937 random(1);                              // NOLINT(cert-msc32-c, cert-msc51-cpp)
  int harmed = 0;
  for (int round = 0; round < 100; ++round) {
    std::array<uint8_t, 128> damage{};
    std::ranges::generate(damage, [&] { return static_cast<uint8_t>(random()); });
    harmed += jvm.read(damage).calls != whole.calls ? 1 : 0;
  }
  EXPECT_GT(harmed, 50);
}

TEST(JavaViews, AllShowTheUsersLinesAndAPoolAsOneGroup) {
  const Target target(java_program(kDebianJava, {"Work", "mixture", "12"}));
  const std::string report = pausestack_text({"-n", "200", "-i", "2ms", target.id()});
  EXPECT_THAT(first_screen(report), testing::ContainsRegex("Work.mixture +Work.java:[0-9]+"));
  EXPECT_THAT(pausestack_text({"report", "--focus", "Work.mixture", "--tree"}), HasSubstr("Work.main"));
  EXPECT_THAT(pausestack_text({"export", "--format", "folded"}), HasSubstr("Work.mixture"));
  EXPECT_THAT(pausestack_text({"report", "--native-only"}), Not(HasSubstr("Work.java")));
  EXPECT_EQ(group_named(pausestack_json({"report"}), "pool-1-thread-*")["parked"], 12);
}

TEST(JavaAlone, SharesAreThoseOfItsOwnClock) {
  Target target(java_program(kDebianJava, {"Work", "shares"}));
  const Json report = pausestack_json({"record", "--by", "function", "-n", "7000", "-i", "1ms", target.id()});
  const Json spent = target.finish();
  double rest = 1;
  for (const std::string name : {"sort", "count", "chase"}) {
    const double share = row_of(group_named(report, "main"), "Work." + name)["fraction"];
    EXPECT_NEAR(share, spent[name], share_bound(report["pauses"])) << name;
    rest -= share;
  }
  EXPECT_NEAR(rest, spent["nap"], share_bound(report["pauses"]));
}

}  // namespace
}  // namespace pausestack::test
