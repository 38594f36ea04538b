// The file that a mapping's path names is often not the one that is running.
#include <fmt/format.h>

#include <csignal>

#include "sampler/os/process_memory.h"
#include "sampler/os/syscall_file.h"
#include "tests/unwind/live_program.h"
#include "tests/unwind/variants.h"
#include "unwind/symbols/symbolizer.h"
#include "unwind/walk/stack_walker.h"

namespace pausestack::test {
namespace {

constexpr const char* kChainAndImpostor = "gcc -g -O2 $V/chain.c -pthread -o chain; gcc -g -O2 $V/host.c -o impostor";
constexpr const char* kHostAndPlugins =
    "gcc -g -O2 $V/host.c -o host; for name in first other; do "
    "gcc -g -O2 -shared -fPIC -DNAME=$name $V/plugin.c -o $name.so; done";

Json dump_plugin_host(const Target& host, const Setup& setup = {}) {
  wait_until_asleep(host.pid());
  return pausestack_json({"dump", host.id()}, setup)["threads"][0];
}

std::string plugin_outline(const std::string& name) {
  return fmt::format(" {}:{} enter:{} main:{} ", name, mark("variants/plugin.c", "plugin"),
                     mark("variants/plugin.c", "enter"), mark("variants/host.c", "host"));
}

struct Upgrade {
  const char* name;
  const char* command;  // Takes $old away, and may put $new in its place.
  bool unprivileged;
};

class Upgrades : public testing::TestWithParam<Upgrade> {};

TEST_P(Upgrades, LeaveTheRunningBinaryReadable) {
  const test::Setup setup{.unprivileged = GetParam().unprivileged};
  const std::string directory = build_variant(kChainAndImpostor);
  const Target target({directory + "/chain"}, setup);
  shell(fmt::format("cd {}; old=chain new=impostor; {}", directory, GetParam().command));
  expect_chain(target.pid(), Detail::kInlinedCalls, {}, setup);
}

// A plain user cannot open the old library, but its unwind tables and exported names are in the target's memory.
TEST_P(Upgrades, LeaveTheRunningLibraryReadable) {
  const test::Setup setup{.unprivileged = GetParam().unprivileged};
  const std::string directory = build_variant(kHostAndPlugins);
  const Target host({directory + "/host", directory + "/first.so"}, setup);
  shell(fmt::format("cd {}; old=first.so new=other.so; {}", directory, GetParam().command));
  const Json thread = dump_plugin_host(host, setup);
  EXPECT_EQ(thread["end"], "complete");
  const bool is_root = geteuid() == 0 && !setup.unprivileged;
  EXPECT_THAT(outline(thread), HasSubstr(is_root ? plugin_outline("first") : " first enter main:"));
}

INSTANTIATE_TEST_SUITE_P(Deployments, Upgrades,
                         testing::Values(Upgrade{"deleted", "rm $old", false},
                                         Upgrade{"replaced", "mv $new $old", false},
                                         Upgrade{"deleted_plain_user", "rm $old", true},
                                         Upgrade{"replaced_plain_user", "mv $new $old", true}),
                         kRowName);

TEST(Deployments, ADeletedLibraryOfAnyLinkerIsReadFromMemoryAndGetsLinesByBuildId) {
  const test::Setup setup{.unprivileged = true};
  for (const char* linker : {"bfd", "gold", "lld", "mold"}) {
    const std::string directory = build_variant(
        fmt::format("gcc -g -O2 $V/host.c -o host; mkdir kept;"
                    "gcc -g -O2 -shared -fPIC -fuse-ld={} -DNAME=first $V/plugin.c -o first.so; cp first.so kept",
                    linker));
    const Target host({directory + "/host", directory + "/first.so"}, setup);
    std::filesystem::remove(directory + "/first.so");
    EXPECT_THAT(outline(dump_plugin_host(host, setup)), HasSubstr(" first enter main:")) << linker;
    EXPECT_THAT(outline(pausestack_json({"dump", "--debug-dir", directory + "/kept", host.id()}, setup)["threads"][0]),
                HasSubstr(plugin_outline("first")))
        << linker;
  }
}

TEST(Deployments, Chroot) {
  SKIP_UNLESS_ROOT();
  const std::string directory = build_variant(
      "gcc -g -O2 $V/chain.c -pthread -o chain; mkdir -p jail/usr/lib/debug; cp --parents $(ldd chain | grep -o '/[^ "
      "]*') "
      "jail; objcopy --only-keep-debug chain jail/usr/lib/debug/chain.debug; strip chain -o jail/chain");
  const Target target({"/usr/bin/env", "chroot", directory + "/jail", "/chain"});
  expect_chain(target.pid());
}

pid_t only_child_of(pid_t pid) { return std::stoi(read_text(fmt::format("/proc/{0}/task/{0}/children", pid))); }

Arguments in_container(const std::string& script) {
  return {"/usr/bin/env", "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", script};
}

TEST(Deployments, NamespacesWithAnotherFileAtTheSamePathOutside) {
  SKIP_UNLESS_ROOT();
  const std::string directory = build_variant(fmt::format("{}; mkdir app; mv impostor app/chain", kChainAndImpostor));
  const Target container(
      in_container(fmt::format("cd {}; mount -t tmpfs none app; cp chain app; exec app/chain", directory)));
  expect_chain(only_child_of(container.pid()));
}

// Without map_files, the way to the library is through the container's root.
TEST(Deployments, APlainUserReadsALibraryInAContainer) {
  SKIP_UNLESS_ROOT();
  const std::string directory = build_variant(fmt::format("{}; mkdir app; mv other.so app/first.so", kHostAndPlugins));
  const Target container(
      in_container(fmt::format("cd {}; mount -t tmpfs none app; cp first.so app;"
                               "exec setpriv --reuid 65534 --regid 65534 --clear-groups ./host app/first.so",
                               directory)));
  const pid_t pid = only_child_of(container.pid());
  wait_until_asleep(pid);
  EXPECT_THAT(outline(pausestack_json({"dump", std::to_string(pid)}, {.unprivileged = true})["threads"][0]),
              HasSubstr(plugin_outline("first")));
}

TEST(Deployments, TwoContainersKeepTheirOwnSourcesAtOnePath) {
  SKIP_UNLESS_ROOT();
  const std::string directory = build_variant("mkdir app");
  write_text("start", fmt::format(R"(
      mount -t tmpfs none {0}/app; cd {0}/app
      printf 'int pause(); volatile int %s;\nint main() {{ for (;;) %s = pause(); }}\n' $1 $1 > app.c
      gcc -g -o $1 app.c; exec ./$1)",
                                  directory));
  const Child both({"sh", "-c", "unshare -m sh -e start apples & unshare -m sh -e start pears & wait"});
  ASSERT_TRUE(eventually([&] { return run({"pgrep", "-cxP", both.id(), "-r", "S", "apples|pears"}).out == "2\n"; }));
  EXPECT_THAT(pausestack_text({"dump", "--children", both.id()}),
              testing::AllOf(HasSubstr("apples = pause()"), HasSubstr("pears = pause()")));
}

TEST(Deployments, APerfMapIsReadInsideTheContainerUnderItsOwnPid) {
  SKIP_UNLESS_ROOT();
  const std::string directory = build_variant("gcc -g -O2 $V/stacks.c -o stacks");
  for (const char* state : {"asleep", "running"}) {
    const Target container(
        in_container(fmt::format("cd {}; mount -t tmpfs none /tmp; exec ./stacks generated {}", directory, state)));
    const pid_t pid = only_child_of(container.pid());
    ASSERT_TRUE(std::filesystem::exists(fmt::format("/proc/{}/root/tmp/perf-1.map", pid)));
    for (const Json& thread : sample_variant(pid, 5)) {
      EXPECT_EQ(thread["end"], "complete");
      EXPECT_THAT(outline(thread), testing::ContainsRegex(" stay:[0-9]+ made at run time ~?generate:[0-9]+ main:"));
    }
  }
}

TEST(Deployments, MemfdExecutable) {
  const std::string directory = build_variant("gcc -g -O2 $V/chain.c -pthread -o chain; gcc $V/from_memory.c -o start");
  for (const bool unprivileged : {false, true}) {
    const test::Setup setup{.unprivileged = unprivileged};
    const Target target({directory + "/start", directory + "/chain"}, setup);
    expect_chain(target.pid(), Detail::kInlinedCalls, {}, setup);
  }
}

// As a plain user and for a library, so that the path is all there is to go by.
TEST(Deployments, OddPaths) {
  const test::Setup setup{.unprivileged = true};
  const std::string directory = build_variant(kHostAndPlugins);
  for (const char* name : {"/two  words .so", "/\xff\xfe.so", "/new\nline.so", "/not (deleted)"}) {
    std::filesystem::copy_file(directory + "/first.so", directory + name);
    const Target host({directory + "/host", directory + name}, setup);
    EXPECT_THAT(outline(dump_plugin_host(host, setup)), HasSubstr(plugin_outline("first"))) << name;
  }
}

TEST(Deployments, AnotherLibraryAtTheSameAddress) {
  const std::string directory = build_variant(kHostAndPlugins);
  const Target host({directory + "/host", directory + "/first.so", directory + "/other.so"});
  const std::string file = directory + "/swap.jsonl";
  Child sampler(product({"record", "-d", "1h", "-i", "2ms", "-o", file, host.id()}));
  const auto is_recorded = [&](const char* name) {
    return eventually([&] { return read_text(file).find(name) != std::string::npos; });
  };
  ASSERT_TRUE(is_recorded("\"first\""));
  host.signal(SIGUSR1);
  ASSERT_TRUE(is_recorded("\"other\""));
  sampler.signal(SIGINT);
  ASSERT_EQ(sampler.wait().status, 0);

  std::vector<std::string> names;
  std::set<std::string> addresses;
  for (const Json& thread : all_samples(file)) {
    for (const Json& frame : thread["frames"]) {
      if (frame["line"] != mark("variants/plugin.c", "plugin") || !frame["module"].dump().ends_with(".so\"")) continue;
      if (names.empty() || frame["function"] != Json(names.back())) names.push_back(frame["function"]);
      addresses.insert(frame["address"]);
    }
  }
  EXPECT_THAT(names, testing::ElementsAre("first", "other"));
  EXPECT_EQ(addresses.size(), 1);
}

TEST(Deployments, TheTargetAndItsFileMayBeGoneBeforeTheWalk) {
  const std::string directory = build_variant(kChainAndImpostor);
  Target target({directory + "/chain"});
  wait_until_main_sleeps(target.pid());
  const LiveProgram image(target.pid());
  const unwind::Architecture& architecture = image.architecture();
  const auto state = sampler::parse_syscall_file(read_text(sampler::proc_path(target.pid(), "syscall")), architecture);
  ASSERT_TRUE(state);
  unwind::Registers registers;
  registers.set(architecture.stack_pointer, state->sp);
  registers.set(architecture.program_counter, state->pc);
  const unwind::CopiedMemory stack = image.copy_stack(registers);
  target.signal(SIGKILL);
  target.wait();
  std::filesystem::rename(directory + "/impostor", directory + "/chain");

  const unwind::RawStack walked = image.walker().walk(registers, stack);
  EXPECT_EQ(walked.end, unwind::WalkEnd::kComplete);
  unwind::Symbolizer symbolizer(false);
  std::string text;
  for (const unwind::RawFrame& frame : walked.frames) {
    const unwind::CodeRegion& region = *image.space()->find(frame.point.pc);
    for (const auto& call : symbolizer.symbolize(*region.module, frame.point.lookup_address() - region.bias))
      text += fmt::format("{}:{}{} ", call.function, call.line, call.inlined ? "*" : "");
  }
  EXPECT_THAT(text, HasSubstr(chain_outline("main", Detail::kInlinedCalls)));
}

}  // namespace
}  // namespace pausestack::test
