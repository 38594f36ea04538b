// The main job from the command line: targets, schedules, launches, files and errors.
#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>

#include <csignal>
#include <set>

#include "sampler/os/stat.h"
#include "tests/support/incident.h"

namespace pausestack::test {
namespace {

using testing::AllOf;

void expect_error(const Arguments& arguments, int status, const std::string& cause, const Setup& setup = {}) {
  const Result result = pausestack(arguments, setup);
  EXPECT_EQ(result.status, status) << result.err;
  EXPECT_THAT(result.err, HasSubstr(cause));
  EXPECT_EQ(result.out, "");
}

TEST(RecordAlone, DefaultRunReportsAndKeepsTheOldFile) {
  const Target target({"shares", "sleep"}, {.unprivileged = true});
  pausestack_text({"-n", "1", target.id()}, {.unprivileged = true});
  const std::string first = read_text("pausestack.jsonl");
  const std::string text = pausestack_text({target.id()}, {.unprivileged = true});
  EXPECT_THAT(text,
              AllOf(testing::StartsWith(fmt::format("shares ({}): working.", target.id())), HasSubstr("usleep(3500);"),
                    HasSubstr("Speed-up at most"), HasSubstr("\nSample "), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(pausestack_text({"report"}), text);
  EXPECT_THAT(pausestack_json({"report"})["duration"].get<double>(), AllOf(testing::Ge(3), testing::Lt(6)));
  EXPECT_EQ(read_text("pausestack.jsonl.old"), first);
  EXPECT_EQ(shell("stat -c %a pausestack.jsonl; NO_COLOR=1 script -qc 'stty cols 100; " + product_path() +
                  " report' /dev/null | tr -d '\\r' | awk 'length > 100'"),
            "600\n");
}

TEST(Record, TheClosingHintNamesTheFile) {
  EXPECT_THAT(pausestack({"-o", "mine", "--", "sleep", "0.1"}).err, HasSubstr("`pausestack report mine`"));
}

TEST(Record, ByNameAtASlowRateWithEachSamplePrinted) {
  const std::string name = fmt::format("a-long-program-name-{}", getpid());
  std::filesystem::copy_file(target_path("hazards"), scratch() / name);
  const Target target({"./" + name, "busy"});
  Child sampler(product({"--print", "-n", "1000", "-i", "200 MS", " " + name + "\n"}));
  sampler.wait_for_output("Sample 2 at");
  sampler.signal(SIGINT);
  const Result result = sampler.wait();
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, AllOf(HasSubstr("burn"), HasSubstr("share  95% range")));
  const Target twin({"./" + name, "busy"});
  expect_error({name}, 1, twin.id() + "  ./" + name);
}

TEST(Record, IdleThreadsAreParkedAndCostNoBytes) {
  const Target target({"hazards", "idle", "200"});
  ASSERT_TRUE(eventually([&] { return std::ranges::count(thread_states(target.pid()), 'S') == 200; }));
  const Json report = pausestack_json({"record", "-n", "200", "-i", "2ms", target.id()});
  EXPECT_EQ(group_named(report, "sleep_for_ever")["parked"], 200);
  EXPECT_EQ(group_named(report, "sleep_for_ever")["lines"], Json::array());
  EXPECT_LT(std::stoi(shell("grep '\"pause\"' pausestack.jsonl | wc -c")), 200 * 150);
  pausestack_text({"-n", "3", target.id()});
  EXPECT_EQ(pausestack_json({"samples", "--all"})["pauses"].at(2)["threads"].size(), 201U);
  EXPECT_EQ(pausestack_json({"record", "--stop", "all", "-n", "10", target.id()})["groups"][1]["parked"], 200);
}

TEST(Record, LazyBindingInventsNoNesting) {
  std::set<std::string> seen;
  for (const char* binding : {"LD_BIND_NOT=1", "LD_BIND_NOT="}) {
    const Target target({"plt_calls"}, {.environment = {binding}});
    pausestack_text({"-n", "800", "-i", "200us", target.id()});
    for (const Json& thread : all_samples()) {
      const std::vector<std::string> names = functions_of(thread);
      ASSERT_EQ(thread["end"], "complete") << thread;
      ASSERT_EQ(lines_in(thread, "plt_calls.cpp").size(), 1U) << thread;
      for (size_t i = 0; i + 1 < names.size(); ++i) {
        EXPECT_TRUE(!names[i].starts_with("std::") || names[i + 1] == "main") << thread;
        seen.insert(names[i].ends_with("@plt")                    ? "stub"
                    : names[i].starts_with("_dl_runtime_resolve") ? "resolver"
                                                                  : names[i]);
      }
    }
  }
  EXPECT_THAT(seen, testing::IsSupersetOf(
                        {"stub", "resolver", "std::uncaught_exceptions", "std::chrono::_V2::steady_clock::now"}));
}

TEST(Launch, ArgumentsStreamsAndStatusAreIntact) {
  const Result result = pausestack(
      {"--", "sh", "-c", R"(cat; printf '<%s>' "$@"; echo oops >&2; exit 7)", "sh", "[a,b]", "[]", "", "--", "-n"},
      {.input = "in "});
  EXPECT_THAT(result.out, testing::StartsWith("in <[a,b]><[]><><--><-n>"));
  EXPECT_THAT(result.err, HasSubstr("oops"));
  EXPECT_EQ(result.status, 7);
  EXPECT_EQ(pausestack({"--", "sh", "-c", "kill -SEGV $$"}).status, 128 + SIGSEGV);
  const std::string state =
      "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -Sn; ls /proc/self/fd; chrt -p $$ | cut -d: -f2";
  EXPECT_THAT(pausestack({"--", "bash", "-c", state}).out, testing::StartsWith(run({"bash", "-c", state}).out));
}

TEST(Launch, DelayLeavesTheStartUpAlone) {
  Child sampler(product({"--delay", "700ms", "-n", "50", "-i", "2ms", "--", target_path("hazards"), "slow_start"}));
  sampler.wait_for_output("Sampled 50 times");
  const Json report = pausestack_json({"report"});
  EXPECT_THAT(read_text("pausestack.jsonl"), Not(HasSubstr("start_up")));
  // Every pause has both threads, and both are running in it.
  EXPECT_GT(row_at(group_named(report, "burn"), "hazards.cpp", "burn")["mean_threads"], 1.9);
  EXPECT_EQ(group_named(report, "main")["parked"], 1);
}

TEST(Launch, CtrlCReachesTheCommandOnce) {
  for (const bool to_group : {true, false}) {
    std::filesystem::remove(scratch() / "pausestack.jsonl");
    Child sampler(product({"--", "/usr/bin/python3", "-c", R"(
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
signal.sigwait([signal.SIGINT])
sys.exit(5 if signal.sigtimedwait([signal.SIGINT], 0.3) is None else 6))"}));
    sampler.wait_for_output("ready");
    wait_for_a_pause();
    kill(to_group ? -sampler.pid() : sampler.pid(), SIGINT);
    const Result result = sampler.wait();
    EXPECT_EQ(result.status, 5);
    EXPECT_THAT(result.out, HasSubstr("python3 ("));
  }
}

TEST(Launch, JobControlStopsAndResumesBoth) {
  Child sampler(product({"--", target_path("hazards"), "busy"}));
  sampler.wait_for_output("ready");
  const pid_t command = std::stoi(shell("pgrep -x hazards -P " + sampler.id()));
  kill(-sampler.pid(), SIGTSTP);
  ASSERT_TRUE(
      eventually([&] { return thread_states(command) == "T" && thread_states(sampler.pid()).starts_with('T'); }));
  kill(-sampler.pid(), SIGCONT);
  kill(command, SIGTERM);
  EXPECT_EQ(sampler.wait().status, 0);
}

TEST(Launch, LeakSanitizerWorks) {
  write_text(
      "leak.c",
      "#include <stdlib.h>\nvoid* volatile p; int main() { for (int i = 0; i < 99; i++) p = malloc(7); p = 0; }");
  shell("gcc -g -fsanitize=leak -o leak leak.c");
  const Result result = pausestack({"--", "./leak"});
  EXPECT_THAT(result.err, HasSubstr("detected memory leaks"));
  EXPECT_EQ(result.status, 23);
}

TEST(Launch, OrphansStayOurDescendantsAsYamaRequires) {
  const std::string hazards = target_path("hazards", true);
  Child sampler(product({"--", "sh", "-c", "(" + hazards + " busy &); exec sleep 1000"}, true), {.unprivileged = true});
  sampler.wait_for_output("ready");
  EXPECT_TRUE(eventually([&] { return run({"pgrep", "-x", "hazards", "-P", sampler.id()}).status == 0; }));
  EXPECT_TRUE(eventually([] { return read_text("pausestack.jsonl").find("\"burn\"") != std::string::npos; }));
}

TEST(Children, MakeIsGroupedByProgram) {
  // A build has at least three steps. A sampler that has slowed down can miss one short one.
  write_text("Makefile",
             "all: a b\n\t@sleep 0.4\n\t@sleep 0.4\n\t@sleep 0.4\na b:\n\t@" + target_path("hazards") + " short_job\n");
  const Json report = pausestack_json({"record", "--", "make", "-j2"});
  EXPECT_EQ(group_named(report, "hazards/burn")["threads"], 4);
  EXPECT_EQ(group_named(report, "make/main")["program"], "make");
  EXPECT_THAT(unwrapped(pausestack_text({"report"})),
              AllOf(HasSubstr("The longest were hazards ***"), HasSubstr("hazards/burn: 4 threads"),
                    Not(HasSubstr("make/main"))));
  EXPECT_EQ(pausestack_json({"report", "--thread", "hazards/burn"})["groups"][0]["threads"], 4);
}

TEST(Children, ExistingAndFutureWorkersOnRequest) {
  const Target target({"hazards", "prefork"});
  EXPECT_EQ(pausestack_json({"dump", target.id()})["threads"].size(), 1U);
  Child sampler(product({"--children", "-d", "1h", target.id()}));
  wait_for_a_pause();
  target.signal(SIGUSR1);
  EXPECT_TRUE(eventually([] { return pausestack_json({"report"})["groups"][0]["threads"] == 3; }));
}

TEST(Errors, TargetsThatCannotBeSampled) {
  expect_error({"4194304"}, 1, "no such process");
  expect_error({"no-such-name-anywhere"}, 1, "no process is named");
  const Child zombie({"true"});
  ASSERT_TRUE(eventually([&] { return thread_states(zombie.pid()) == "Z"; }));
  expect_error({"dump", zombie.id()}, 1, "is a zombie");
  write_text("pausestack.jsonl", "precious");
  expect_error({"--", "./missing"}, 127, "cannot start ./missing: No such file or directory. Check the path");
  expect_error({"-o", "pausestack.jsonl", "--", "/etc/passwd"}, 126, "executable");
  EXPECT_EQ(read_text("pausestack.jsonl"), "precious");
  if (sampler::read_stat(2).value_or(sampler::Stat()).is_kernel_thread) expect_error({"dump", "2"}, 1, "kernel thread");
}

#ifdef __aarch64__
TEST(Errors, A32BitArmProgramIsRefused) {
  struct Program {
    Elf32_Ehdr header;
    Elf32_Phdr segment;
    uint32_t endless_loop = 0xeafffffe;
  };
  constexpr uint32_t kBase = 0x10000;
  const Program program{{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_EXEC,
                         .e_machine = EM_ARM,
                         .e_entry = kBase + offsetof(Program, endless_loop),
                         .e_phoff = offsetof(Program, segment),
                         .e_flags = EF_ARM_EABI_VER5,
                         .e_phentsize = sizeof(Elf32_Phdr),
                         .e_phnum = 1},
                        {PT_LOAD, 0, kBase, kBase, sizeof(Program), sizeof(Program), PF_R | PF_X, kBase}};
  write_text("arm", std::string(reinterpret_cast<const char*>(&program), sizeof program));
  shell("chmod +x arm");
  const Child child({"./arm"});
  ASSERT_TRUE(eventually([&] { return sampler::read_stat(child.pid()).value().name == "arm"; }));
  expect_error({"dump", child.id()}, 1, "is a 32-bit program");
  const Result launched =
      pausestack({"record", "--", "sh", "-c", "./arm & until grep -q arm /proc/$!/comm; do :; done; sleep 2; kill $!"});
  EXPECT_THAT(launched.out + launched.err, HasSubstr("32-bit"));
}
#endif

TEST(Errors, Permissions) {
  SKIP_UNLESS_ROOT();
  const Target roots({"hazards", "busy"});
  expect_error({roots.id()}, 1, "belongs to another user", {.unprivileged = true});
  const Target nobodys({"hazards", "busy"}, {.unprivileged = true});
  expect_error({nobodys.id()}, 1, "--cap-add=SYS_PTRACE",
               {.before_exec = [] { prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE); }});
  const Result unsaved =
      pausestack({"-n", "2", nobodys.id()}, {.unprivileged = true, .before_exec = [] { EXPECT_EQ(chdir("/"), 0); }});
  EXPECT_EQ(unsaved.status, 0);
  EXPECT_THAT(unsaved.err, HasSubstr("not saved"));
  EXPECT_THAT(unsaved.out, HasSubstr("Sampled 2 times"));
}

TEST(Errors, Usage) {
  expect_error({}, 2, "no target");
  expect_error({"-d", "10", "1"}, 2, "--duration: '10' is not a duration");
  expect_error({"-i", "0s", "1"}, 2, "out of range");
  expect_error({"-n", "-3", "1"}, 2, "not a whole number");
  expect_error({"--stop", "some", "1"}, 2, "running, all, none");
  expect_error({"ls", "-l"}, 2, "put -- before it");
  expect_error({"export"}, 2, "--format");
  expect_error({"diff", "one"}, 2, "diff needs two recordings");
  expect_error({"diff", "one", "two", "three"}, 2, "diff needs two recordings");
  expect_error({"reprot", "one"}, 2, "'reprot' is none of pausestack's commands");
  expect_error({"reprot"}, 2, "Did you mean report?");
  expect_error({"1", "--durration", "1s"}, 2, "Did you mean --duration?");
  expect_error({"report", "--arond=main"}, 2, "Did you mean --around?");
  EXPECT_THAT(pausestack({"report", "--nonsense"}).err, Not(HasSubstr("launch")));
  expect_error({"report", "--by", "func"}, 2, "See `pausestack report --help`");
  expect_error({"one.jsonl"}, 1, "use `pausestack report one.jsonl`");
  expect_error({"-o", "/no/such/folder/x", "--", "touch", "ran"}, 1, "cannot write /no/such/folder/x");
  EXPECT_FALSE(std::filesystem::exists(scratch() / "ran"));
}

void expect_whole_stacks(const Child& target, const std::string& function, const std::string& stop = "auto") {
  const Json report = pausestack_json({"record", "--stop", stop, "-n", "500", "-i", "1ms", target.id()});
  const std::vector<Json> samples = all_samples();
  EXPECT_GE(static_cast<double>(
                std::ranges::count(samples, Json("complete"), [](const Json& thread) { return thread["end"]; })),
            0.995 * static_cast<double>(samples.size()));
  EXPECT_FALSE(row_of(group_named(report, "main"), function).is_null());
}

TEST(RealPrograms, Python) {
  const Target python(
      {"/usr/bin/python3", "-c", "print('ready', flush=True)\nwhile True: sorted(str(i) for i in range(999))"});
  // Without a stop, how often it moves on before it is read depends on the load. PythonReadsAlone covers that.
  expect_whole_stacks(python, "_PyEval_EvalFrameDefault", "running");
  EXPECT_THAT(pausestack_text({"report", "--native-only"}), HasSubstr("ceval.c:"));
}

TEST(RealPrograms, Redis) {
  const Child redis({"redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""});
  redis.wait_for_output("eady to accept");
  const Child load({"redis-benchmark", "-s", "redis.sock", "-l", "-q", "-t", "set,lrange_100"});
  expect_whole_stacks(redis, "readQueryFromClient");
}

TEST(RealPrograms, BlockedProcessHasTheSameLinesAsInGdb) {
  const Target python({"/usr/bin/python3", "-c", "import time; print('ready', flush=True); time.sleep(1000)"});
  wait_until_asleep(python.pid());
  const Json dump = pausestack_json({"dump", "--native-only", python.id()});
  // gdb also infers the frames that tail calls have replaced.
  write_text("frames.py", R"(
import os
frame = gdb.newest_frame()
while frame:
    place = frame.find_sal()
    if place.symtab and frame.type() != gdb.TAILCALL_FRAME: print(f"@{os.path.basename(place.symtab.filename)}:{place.line}")
    frame = frame.older())");
  std::istringstream theirs(
      shell("gdb -nx -batch -iex 'set auto-load off' -ex 'set backtrace past-main' -x frames.py -p " + python.id() +
            " | sed -n 's/^@//p'"));
  int same = 0;
  std::string place;
  for (const Json& frame : dump["threads"][0]["frames"]) {
    if (frame["line"].is_null()) continue;
    ASSERT_TRUE(std::getline(theirs, place));
    const std::string ours =
        fmt::format("{}:{}", std::filesystem::path(frame["file"]).filename().string(), frame["line"].dump());
    same += ours == place ? 1 : 0;
    if (ours == place) continue;
    // gdb drops line table rows that are not statements where the file changes, and then shows the row before.
    const bool is_return_address = frame["address"] != dump["threads"][0]["frames"][0]["address"];
    const uint64_t call = std::stoull(frame["offset"].get<std::string>(), nullptr, 16) - (is_return_address ? 1 : 0);
    EXPECT_THAT(shell(fmt::format("llvm-symbolizer -e {} {}", frame["module"].dump(), call)), HasSubstr(ours + ":"))
        << place;
  }
  EXPECT_FALSE(std::getline(theirs, place));
  EXPECT_GE(same, 15);
}

}  // namespace
}  // namespace pausestack::test
