// What a stranger gets: the installed files, the packages and the static binary.
#include <fmt/format.h>

#include <set>

#include "tests/support/programs.h"
#include "tests/unwind/variants.h"

namespace pausestack::test {
namespace {

std::set<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

TEST(Package, ManualAndCompletionsAreInStepWithHelp) {
  shell("cmake --install " PAUSESTACK_BUILD_DIR " --prefix installed");
  EXPECT_THAT(shell("installed/bin/pausestack --version"),
              testing::MatchesRegex("pausestack [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  EXPECT_THAT(shell("installed/bin/pausestack --help"), testing::StartsWith("Examples:"));
  EXPECT_EQ(shell("man --warnings -l installed/share/man/man1/pausestack.1 2>&1 >/dev/null; zsh -n "
                  "installed/share/zsh/*/_pausestack"),
            "");
  const auto complete = [](const std::string& words) {
    return words_of(shell(fmt::format(
        R"(set +e; PATH=installed/bin:$PATH; . installed/share/bash-completion/completions/pausestack; COMP_WORDS=(pausestack {})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _pausestack; echo "${{COMPREPLY[@]}}")",
        words)));
  };
  EXPECT_THAT(complete("dump --fail-on d"), testing::ElementsAre("deadlock"));
  EXPECT_THAT(complete("record --duration ''"), testing::IsEmpty());
  const std::string flags = " | grep -oE '(^ +|, *|[*])--[a-z-]+' | tr -d ',*'";
  const std::set<std::string> commands =
      words_of(shell("installed/bin/pausestack --help | sed '1,/^Commands/d' | awk '/^  [a-z]/ {print $1}'"));
  ASSERT_EQ(commands.size(), 9U);
  for (const std::string& command : commands) {
    const auto flags_in = [&](const std::string& line) {
      return words_of(shell(fmt::format("C={}; {}{}", command, line, flags)));
    };
    const std::set<std::string> expected = flags_in("installed/bin/pausestack $C --help");
    EXPECT_EQ(complete(command + " --"), expected);
    EXPECT_EQ(flags_in(R"x(grep "^  $C) specs" installed/share/zsh/*/_pausestack)x"), expected);
    EXPECT_EQ(
        flags_in(
            R"(MANWIDTH=200 man -l installed/share/man/man1/pausestack.1 | sed -n "/^   pausestack $C/,/^   [a-z]\|^[A-Z]/p")"),
        expected);
  }
  EXPECT_EQ(complete("dump --stop a"), words_of("all auto"));
  EXPECT_THAT(complete("annot"), testing::Contains("annotate"));
  const Target server({"/usr/bin/python3", source_path("tests/targets/listener.py"), "127.0.0.1", "0", "0"});
  const std::string port = std::to_string(std::stoi(server.out()));
  EXPECT_THAT(complete("dump --port " + port.substr(0, 3)), testing::Contains(port));
}

TEST(Package, DebRunsOutsideTheCheckout) {
  shell("cpack --config " PAUSESTACK_BUILD_DIR "/CPackConfig.cmake -B packages; dpkg-deb -x packages/*.deb unpacked");
  EXPECT_THAT(shell("dpkg-deb -f packages/*.deb Depends"),
              testing::AllOf(HasSubstr("libdw1"), HasSubstr("libunwind8"), HasSubstr("libcapstone")));
  const Target target({"hazards", "busy"});
  EXPECT_THAT(shell("unpacked/usr/bin/pausestack -n 20 " + target.id()), HasSubstr("burn"));
}

TEST(Package, RpmHasTheProgramAndNamesItsLibraries) {
  shell("cpack -G RPM --config " PAUSESTACK_BUILD_DIR "/CPackConfig.cmake -B packages");
  EXPECT_THAT(words_of(shell("rpm -qlp packages/*.rpm")),
              testing::AllOf(testing::Contains("/usr/bin/pausestack"), Not(testing::Contains("/usr/share/man"))));
  EXPECT_THAT(shell("rpm -qRp packages/*.rpm"), HasSubstr("libdw.so.1"));
}

TEST(Package, StaticBinaryDownloadsThroughDebuginfodFindOrSaysThatItCannot) {
  require_program("debuginfod-find");
  const std::string directory = build_variant(
      "gcc -g -O2 -pthread -Wl,--build-id=0x0123456789abcdef $V/chain.c -o chain; served=buildid/0123456789abcdef;"
      "mkdir -p $served; cp chain $served/debuginfo; strip -g chain");
  const Target target({directory + "/chain"});
  const auto dump_with = [&](const std::string& path) {
    return unwrapped(
        run({PAUSESTACK_BUILD_DIR "/pausestack-static", "dump", "--debuginfod", target.id()},
            {.environment = {"DEBUGINFOD_URLS=file://" + directory, "DEBUGINFOD_CACHE_PATH=cache", "PATH=" + path}})
            .out);
  };
  EXPECT_THAT(dump_with("/nowhere"), HasSubstr("debuginfod-find, which is not on PATH"));
  EXPECT_THAT(dump_with("/usr/bin"), HasSubstr(fmt::format("chain.c:{}", mark("variants/chain.c", "last"))));
}

TEST(Package, StaticBinaryRunsInAnEmptyRoot) {
  SKIP_UNLESS_ROOT();
  const Target target({"hazards", "busy"});
  shell("mkdir -p empty/proc; cp " PAUSESTACK_BUILD_DIR "/pausestack-static empty/");
  const std::string report = shell(
      "unshare -m sh -c 'mount -t proc proc empty/proc && chroot empty /pausestack-static -n 20 " + target.id() + "'");
  EXPECT_THAT(report, testing::AllOf(HasSubstr(fmt::format("hazards.cpp:{}", mark("hazards.cpp", "burn"))),
                                     Not(HasSubstr("incomplete"))));
  EXPECT_THAT(run({"empty/pausestack-static", "4194304"}).err, HasSubstr("no such process"));
  EXPECT_THAT(shell("TERM=xterm script -qc 'chroot empty /pausestack-static top " + target.id() + "' /dev/null; true"),
              HasSubstr("TERMINFO"));
}

}  // namespace
}  // namespace pausestack::test
