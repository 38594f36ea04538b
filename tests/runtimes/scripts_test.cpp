// The frames of Ruby, PHP, Perl and bash, and Ruby's locks, on each interpreter that is installed.

#include <fmt/format.h>

#include <random>

#include "report/secrets/source_lines.h"
#include "report/text.h"
#include "tests/fuzz/script_memory.h"
#include "tests/support/cores.h"
#include "tests/support/incident.h"
#include "tests/support/programs.h"
#include "tests/support/runtimes.h"
#include "unwind/elf/symbol_table.h"

namespace pausestack::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;

const Arguments kDebianInterpreters = {"/usr/bin/ruby", "/usr/bin/php", "/usr/bin/perl", "/usr/bin/bash"};
const Arguments kOpcache = {"-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"};
const Arguments kPhpJit = {"-dopcache.enable_cli=1", "-dopcache.file_update_protection=0", "-dopcache.jit=tracing",
                           "-dopcache.jit_buffer_size=8M"};

std::string language_of(const std::string& interpreter) { return std::string(report::base_name(interpreter)); }

Arguments with_flags(const std::string& interpreter, Arguments flags) {
  flags.insert(flags.begin(), interpreter);
  return flags;
}

Arguments all_interpreters() {
  Arguments all;
  for (const std::string& debian : kDebianInterpreters)
    std::ranges::copy(interpreters(language_of(debian)), std::back_inserter(all));
  return all;
}

std::string interpreter_name(const testing::TestParamInfo<std::string>& info) {
  return info.param.starts_with("/usr/") ? "Debian_" + language_of(info.param) : runtime_name(info);
}

// As a backtrace has them: without built-in functions, and without the sub that an `eval` lies in.
Json backtrace_of(const Json& thread) {
  Json frames = Json::array();
  for (const Json& frame : thread["frames"]) {
    if (std::ranges::count(Arguments{"ruby", "php", "perl", "shell"}, frame["kind"].get<std::string>()) == 0) continue;
    const std::string file(report::base_name(frame["file"].get<std::string>()));
    if (file == "<builtin>" || file.starts_with("<internal:")) continue;
    const std::string function = frame["function"];
    frames.push_back({function.ends_with(" (eval)") ? "(eval)" : function, file, frame["line"]});
  }
  return frames;
}

void expect_backtraces(const Json& dump, const Child& target) {
  const Json stacks = Json::parse(report::split_lines(target.out()).front());
  for (const auto& [name, stack] : stacks.items()) {
    // A script that has one stack to show has it in its deepest thread, or subshell.
    const auto depth = [](const Json& one) { return backtrace_of(one).size(); };
    const Json thread =
        name == "main" ? *std::ranges::max_element(dump["threads"], {}, depth) : thread_named(dump, name);
    EXPECT_EQ(backtrace_of(thread), stack) << name;
    EXPECT_EQ(thread["end"], "complete") << name;
  }
}

// "ready" comes just before the last wait begins.
Json dump_at_rest(const Child& target, const Arguments& flags = {}) {
  wait_for_success(fmt::format(
      "for i in 1 2 3 4 5; do ! ps -Lo stat= -p {0} --ppid {0} | grep -q '[RD]' || exit 1; done", target.id()));
  wait_until_asleep(target.pid());
  Arguments command = {"dump", target.id()};
  command.insert(command.end(), flags.begin(), flags.end());
  return pausestack_json(command);
}

// The script's frames in each sample that has any.
std::vector<Json> sampled_places() {
  std::vector<Json> places;
  for (const Json& sample : all_samples()) {
    const Json frames = backtrace_of(sample);
    if (!frames.empty()) places.push_back(frames);
  }
  return places;
}

class Interpreters : public testing::TestWithParam<std::string> {};

TEST_P(Interpreters, FramesAreThoseOfItsOwnBacktrace) {
  const Target target(interpreted_script({GetParam()}, "stacks"));
  expect_backtraces(dump_at_rest(target), target);
}

INSTANTIATE_TEST_SUITE_P(Each, Interpreters, testing::ValuesIn(all_interpreters()), interpreter_name);

class InterpreterBuilds : public testing::TestWithParam<std::string> {};

TEST_P(InterpreterBuilds, ACoreFileHasTheFrames) {
  const Target target(interpreted_script({GetParam()}, "stacks"), dumping_core());
  dump_at_rest(target);
  expect_backtraces(pausestack_json({"dump", make_gcore(target.pid())}), target);
}

TEST_P(InterpreterBuilds, InAContainerWithAnInterpreterThatTheHostDoesNotHave) {
  SKIP_UNLESS_ROOT();
  Arguments command = interpreted_script({GetParam()}, "stacks");
  command.front() = scratch() / language_of(GetParam());
  write_text(command.front(), "");
  command.insert(command.begin(), {"/usr/bin/unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c",
                                   fmt::format(R"(mount --bind {} "$1" && exec "$@")", GetParam()), "-"});
  const Target target(command);
  expect_backtraces(dump_at_rest(target, {"--children"}), target);
}

TEST_P(InterpreterBuilds, DamagedMemoryIsSurvived) {
  const Target target(interpreted_script({GetParam()}, "stacks"));
  dump_at_rest(target);
  const script_memory::Process process(target.pid());
  const size_t whole = script_memory::count_lines(process, {});
  EXPECT_GT(whole, 100U);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  int harmed = 0;
  for (int round = 0; round < 30; ++round) {
    std::array<uint8_t, 128> damage{};
    std::ranges::generate(damage, [&] { return static_cast<uint8_t>(random()); });
    harmed += script_memory::count_lines(process, damage) != whole ? 1 : 0;
  }
  EXPECT_GT(harmed, 3);
}

TEST_P(InterpreterBuilds, AnUnknownVersionHasNativeFramesAndSaysWhy) {
  const std::string language = language_of(GetParam());
  Arguments command = interpreted_script({GetParam()}, "work", "shares");
  const std::string original =
      language != "ruby" ? GetParam() : shell("ldd /usr/bin/ruby | awk '/libruby/ { printf $3 }'");
  const std::string copy = scratch() / report::base_name(original);
  // Each has its version in a symbol, or after some words.
  std::string bytes = read_text(original);
  const auto file = unwind::ElfFile::open(unwind::TargetFiles().open(original));
  const std::map<std::string, std::string> marks = {
      {"ruby", "ruby_version"}, {"perl", "PL_version"}, {"php", "X-Powered-By: PHP/"}, {"bash", "@(#)Bash version "}};
  const std::vector<unwind::Symbol> symbols = unwind::exported_symbols(*file, marks.at(language));
  bytes.at(symbols.empty() ? bytes.find(marks.at(language)) + marks.at(language).size()
                           : file->bytes_at(symbols.front().address).data() - file->image().data()) = '9';
  write_text(copy, bytes);
  shell("chmod +x " + copy);
  if (language != "ruby") command.front() = copy;
  const Target target(command, {.environment = {"LD_LIBRARY_PATH=" + scratch().string(), "RUBYOPT=--disable-gems"}});
  const Json report = pausestack_json({"record", "-n", "20", "-i", "2ms", target.id()});
  EXPECT_THAT(sampled_places(), testing::IsEmpty());
  EXPECT_THAT(report["notes"].dump(), testing::ContainsRegex("frames are not shown: this is [a-zA-Z]+ (9\\.|5\\.57)"));
}

INSTANTIATE_TEST_SUITE_P(Each, InterpreterBuilds, testing::ValuesIn(kDebianInterpreters), interpreter_name);

TEST(InterpreterCode, AtAnOldAddressIsNotMistakenForTheOld) {
  for (const std::string interpreter : {"/usr/bin/ruby", "/usr/bin/php", "/usr/bin/perl"}) {
    const Target target(interpreted_script({interpreter}, "work", "reuse"));
    pausestack_text({"record", "--stop", "running", "-n", "300", "-i", "1ms", target.id()});
    std::set<int> seen;
    for (const Json& frames : sampled_places()) {
      // Each calls `compute` from the line that its file is named for.
      if (frames.size() < 2 || !frames[0][0].get<std::string>().ends_with("compute")) continue;
      const Json caller = *std::find_if(frames.begin() + 1, frames.end(),
                                        [](const Json& frame) { return frame[0] != "main::descend"; });
      const std::string file = caller[1];
      const int number = std::stoi(file.substr(file.find('m') + 1));
      seen.insert(number);
      EXPECT_EQ(caller[2], number) << frames;
    }
    EXPECT_GE(seen.size(), 10U) << interpreter;
  }
}

class Ruby : public testing::TestWithParam<std::string> {};

TEST_P(Ruby, FramesAreInOrderThroughCWithTheJitOnAndOff) {
  for (const char* setting : {"A=1", "RUBY_YJIT_ENABLE=1"}) {
    const Target target(interpreted_script({GetParam()}, "stacks"), {.environment = {setting}});
    const Json dump = dump_at_rest(target);
    expect_backtraces(dump, target);
    std::vector<std::string> calls;
    const Json chain = thread_named(dump, "a chain through a library");
    const std::set<Json> wanted = {"rest", "inner", "call_back", "outer"};
    for (const Json& frame : chain["frames"]) {
      if (wanted.contains(frame["function"])) calls.push_back(frame["function"]);
    }
    EXPECT_THAT(calls, ElementsAre("rest", "inner", "call_back", "outer")) << setting;
    const Json wait = thread_named(dump, "locked")["wait"];
    EXPECT_EQ(wait["kind"], "mutex");
    EXPECT_EQ(wait["owners"][0]["tid"], target.pid());
  }
}

TEST_P(Ruby, ACycleOfAMutexAndAMonitorIsADeadlock) {
  const Target target(interpreted_script({GetParam()}, "hangs", "cycle"));
  const Json dump = dump_of_kind(target.id(), "deadlock");
  EXPECT_EQ(dump["verdict"], "deadlocked");
  EXPECT_THAT(dump["findings"][0]["text"], HasSubstr(fmt::format("hangs.rb:{}", mark("scripts/hangs.rb", "second"))));
  const Target healthy(interpreted_script({GetParam()}, "hangs", "ordered"));
  EXPECT_NE(pausestack_json({"dump", healthy.id()})["verdict"], "deadlocked");
}

TEST_P(Ruby, ACycleWithATimeoutIsNoneAndAThreadsChildIsFound) {
  const Target timed(interpreted_script({GetParam()}, "hangs", "timeout"));
  EXPECT_NE(dump_at_rest(timed)["verdict"], "deadlocked");
  const Target parent(interpreted_script({GetParam()}, "hangs", "child"));
  EXPECT_TRUE(eventually([&] {
    return pausestack_json({"dump", parent.id()})["threads"].dump().find("sleep 1000") != std::string::npos;
  }));
}

TEST_P(Ruby, TheGvlHasItsHolder) {
  const Target target(interpreted_script({GetParam()}, "hangs", "computing"));
  const Screen screen = record_screen({"-n", "100", "-i", "5ms", target.id()});
  EXPECT_THAT(screen.json()["findings"].dump(),
              AllOf(HasSubstr("for the GVL"), HasSubstr(fmt::format("hangs.rb:{}", mark("scripts/hangs.rb", "spin")))));
  size_t held = 0;
  for (const Json& sample : all_samples())
    held += sample["wait"].dump().find("the GVL") != std::string::npos && !sample["wait"]["owners"].empty() ? 1 : 0;
  EXPECT_GT(held, 0U);
}

INSTANTIATE_TEST_SUITE_P(Each, Ruby, testing::ValuesIn(interpreters("ruby")), runtime_name);

TEST(RubyBuilds, ThreadsThatShareKernelThreadsAreTasks) {
  const std::string newest = interpreters("ruby").back();
  if (newest == "/usr/bin/ruby") skip_test("needs Ruby 3.3, from scripts/fetch-runtimes");
  const Target target(interpreted_script({newest}, "hangs", "ractor"));
  EXPECT_TRUE(eventually([&] {
    const Json tasks = pausestack_json({"dump", target.id()})["tasks"];
    return tasks.size() == 1 && lines_in(tasks[0], "hangs.rb") == std::vector{mark("scripts/hangs.rb", "ractor")};
  }));
}

class Php : public testing::TestWithParam<std::string> {};

// The loop stores its instruction only now and then, and never at these lines.
TEST_P(Php, ARunningLineIsTheTrueOne) {
  const Target target(interpreted_script({GetParam()}, "work", "computing"));
  pausestack_text({"record", "--stop", "running", "-n", "400", "-i", "1ms", target.id()});
  std::map<Json, int> lines;
  for (const Json& frames : sampled_places()) ++lines[frames[0][2]];
  EXPECT_GT(lines[mark("scripts/work.php", "compute")], 15);
  EXPECT_GT(lines[mark("scripts/work.php", "more")], 15);
}

INSTANTIATE_TEST_SUITE_P(Each, Php, testing::ValuesIn(interpreters("php")), runtime_name);

TEST(PhpBuilds, WithOpcacheAndItsJit) {
  for (const Arguments& flags : {kOpcache, kPhpJit}) {
    const Target target(interpreted_script(with_flags("/usr/bin/php", flags), "stacks"));
    expect_backtraces(dump_at_rest(target), target);
  }
  const Target target(interpreted_script(with_flags("/usr/bin/php", kPhpJit), "work", "computing"));
  pausestack_text({"record", "--stop", "running", "-n", "200", "-i", "1ms", target.id()});
  const std::vector<Json> places = sampled_places();
  EXPECT_GT(std::ranges::count_if(
                places, [](const Json& frames) { return frames[0][0] == "compute" && frames[0][2].is_null(); }),
            150);
}

class Perl : public testing::TestWithParam<std::string> {};

// Perl's own idea of its line is the end of the loop's body in the first, and the `if` in the second.
TEST_P(Perl, TheStatementIsThatOfTheOpWhichWaits) {
  const auto at = [](const char* name) { return mark("scripts/stacks.pl", name); };
  for (const auto& [mode, lines] :
       {std::pair("condition", std::vector{at("condition")}), {"branch", {at("else"), at("branch")}}}) {
    const Target target(interpreted_script({GetParam()}, "stacks", mode));
    EXPECT_EQ(lines_in(dump_at_rest(target)["threads"][0], "stacks.pl"), lines);
  }
}

TEST_P(Perl, AThreadHasItsOwnFrames) {
  if (shell(GetParam() + " -V:useithreads").find("define") == std::string::npos) skip_test("needs a Perl with threads");
  const Target target(interpreted_script({GetParam()}, "stacks", "thread"));
  expect_backtraces(dump_at_rest(target), target);
}

INSTANTIATE_TEST_SUITE_P(Each, Perl, testing::ValuesIn(interpreters("perl")), runtime_name);

class Bash : public testing::TestWithParam<std::string> {};

TEST_P(Bash, ASubshellHasItsParentsFunctionsAndThatItsOwnLine) {
  SKIP_IF_YAMA_HIDES_CHILDREN();
  const Target target(interpreted_script({GetParam()}, "stacks", "subshell"));
  wait_for_success("pgrep -x sleep -P $(pgrep -P " + target.id() + ")");
  const Json dump = dump_at_rest(target, {"--children"});
  const int line = mark("scripts/stacks.sh", "subshell");
  expect_backtraces(dump, target);
  EXPECT_THAT(lines_in(thread_with_id(dump, target.pid()), "stacks.sh"), ElementsAre(line));
  // The subshell has left the script's directory.
  EXPECT_THAT(
      unwrapped(pausestack_text({"dump", target.id()})),
      testing::ContainsRegex(fmt::format(
          "waits for another process at main stacks.sh:{}\\. sleep .* rest stacks.sh:[0-9]+ sleep 1000 source", line)));
}

TEST_P(Bash, APipelineAndATrapHaveTheirLines) {
  const Target pipeline(interpreted_script({GetParam()}, "stacks", "pipeline"));
  wait_for_success("test $(pgrep -cP " + pipeline.id() + ") = 2");
  const int line = mark("scripts/stacks.sh", "pipeline");
  EXPECT_EQ(backtrace_of(thread_with_id(dump_at_rest(pipeline), pipeline.pid())),
            Json::array({{"main", "stacks.sh", line}}));
  const Target trap(interpreted_script({GetParam()}, "stacks", "trap"));
  wait_for_success("pgrep -x sleep -P " + trap.id());
  const Json innermost = Json::parse(report::split_lines(trap.out()).front())["main"][0];
  EXPECT_EQ(backtrace_of(thread_with_id(dump_at_rest(trap), trap.pid())),
            Json::array({innermost, {"main", "stacks.sh", nullptr}}));
}

TEST_P(Bash, ALineOrATextThatIsNotTheCommandsIsNotShown) {
  SKIP_IF_YAMA_HIDES_CHILDREN();
  const Target loop(interpreted_script({GetParam()}, "stacks", "redirected"));
  EXPECT_THAT(lines_in(dump_at_rest(loop)["threads"][0], "stacks.sh"),
              ElementsAre(mark("scripts/stacks.sh", "redirected")));
  const Target substitution(interpreted_script({GetParam()}, "stacks", "one_line"));
  wait_for_success("pgrep -x sleep -P $(pgrep -P " + substitution.id() + ")");
  const Json threads = dump_at_rest(substitution, {"--children"})["threads"];
  const std::vector line = {mark("scripts/stacks.sh", "one_line")};
  EXPECT_EQ(std::ranges::count(threads, line, [](const Json& thread) { return lines_in(thread, "stacks.sh"); }), 2);
  const Target moved(interpreted_script({GetParam()}, "stacks", "moved"));
  wait_for_success("pgrep -x sleep -P " + moved.id());
  EXPECT_THAT(pausestack_text({"dump", moved.id()}), AllOf(HasSubstr("nap.sh:2"), Not(HasSubstr("echo other"))));
}

INSTANTIATE_TEST_SUITE_P(Each, Bash, testing::ValuesIn(interpreters("bash")), runtime_name);

TEST(Shells, ALinesSecretsAreMaskedWithoutQuotesToo) {
  const Target target(interpreted_script({"/usr/bin/bash"}, "stacks", "secrets"));
  wait_for_success("pgrep -x sleep -P " + target.id());
  pausestack_text({"-n", "2", target.id()});
  EXPECT_THAT(read_text("pausestack.jsonl"),
              AllOf(HasSubstr("PGPASSWORD=*** pause -p*** -u *** --token *** https://***@example.org/ /srv/data"),
                    Not(HasSubstr("hunter2"))));
}

TEST(Shells, PasswordsAreMaskedWhereScriptsHaveThemAndLittleElseIs) {
  const auto masked = [](std::string line, std::string_view path) {
    report::mask_source({&line, 1}, path);
    return line;
  };
  for (const char* line :
       {"mysql test -uroot -phunter2", "local out=$(mysql -phunter2)", "find . -exec mysql -phunter2",
        "ls |mysql -p'$hunter2'", "curl -su me:hunter2 localhost", "openssl enc -pass pass:hunter2",
        "openssl enc -k hunter2", "run ${DB_PASSWORD:-hunter2}", "SECRET=/hunter2/a run",
        "echo root:hunter2 | chpasswd", "echo hunter2 | sudo -S ls", "sqlplus me/hunter2@orcl"})
    EXPECT_THAT(masked(line, "/srv/.env.production"), Not(HasSubstr("hunter2")));
  for (const char* line : {R"(DBI->connect("dbi:mysql:shop", "root", "hunter2");)", "password => q{hunter2}",
                           "qx{mysqldump -phunter2};", R"(system("mysql -u me -phunter2");)"})
    EXPECT_THAT(masked(line, "/srv/job.pl"), Not(HasSubstr("hunter2")));
  for (const char* line :
       {"mkdir -p build && cp -a src build", R"(. "$PWD/lib.sh"; ssh -p 22 "$host")", "KEY=$1 run --port 80",
        "while read -p name x; do curl http://localhost:80/a; done", "PATH=/bin:$PATH"})
    EXPECT_EQ(masked(line, "/srv/job.sh"), line);
}

TEST(Shells, DashHasItsScriptAndHowFarThatHasBeenRead) {
  require_file("/usr/bin/dash", "dash");
  std::string script = "cd /; echo ready; sleep 1000\n";
  for (int line = 0; line < 3000; ++line) script += "true 678\n";
  write_text("long.sh", script);
  const Target target({"/usr/bin/dash", "long.sh"});
  EXPECT_THAT(dump_at_rest(target)["notes"].dump(),
              testing::ContainsRegex("/long.sh, and has read it up to line [0-9]{3}\\."));
}

class InterpretersAlone : public testing::TestWithParam<std::string> {};

TEST_P(InterpretersAlone, SharesAreThoseOfItsOwnClock) {
  Target target(interpreted_script({GetParam()}, "work", "shares"));
  const std::string mode = geteuid() == 0 ? "auto" : "running";
  const Json report = pausestack_json(
      {"record", "--stop", mode, "--max-hold", "50", "--by", "function", "-n", "5000", "-i", "1ms", target.id()});
  write_text("stop", "");
  const Json spent = Json::parse(report::split_lines(target.wait().out).at(1));
  std::map<std::string, double> shares;
  for (const Json& row : report["groups"][0]["lines"]) {
    const std::string name = row["function"].is_string() ? row["function"].get<std::string>() : "";
    shares[name.substr(name.rfind(':') + 1)] += row["fraction"].get<double>();
  }
  for (const auto& [name, share] : spent.items())
    EXPECT_NEAR(shares[name], share, share_bound(report["pauses"])) << name;
}

INSTANTIATE_TEST_SUITE_P(Each, InterpretersAlone, testing::ValuesIn(kDebianInterpreters), interpreter_name);

}  // namespace
}  // namespace pausestack::test
