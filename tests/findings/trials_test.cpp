// Incidents from the blind trials, which were staged in real programs without sight of the rules.
#include "tests/support/screen.h"

namespace pausestack::test {
namespace {

struct Trial {
  std::string name, kind;
  Arguments words;
  std::string cure;
};

TEST(Trials, TheCauseAndItsCureLead) {
  const std::vector<Trial> trials = {
      {"inherited-lock", "blocked", {"publish.lock", "ssh-agent"}, "inherited the lock"},
      {"go-leaked-rows", "saturated", {"free connection", "probably leaked"}, "Close each result"},
      {"java-leaked-responses", "saturated", {"AbstractConnPool", "probably leaked"}, "Close each result"},
      {"oom-killed-worker", "blocked", {"OOM killer", "200 MB"}, "raise that limit"},
      {"java-main-died", "blocked", {"main thread has ended", "4 threads"}, "Shut those threads down"},
      {"puma-calls-itself", "blocked", {"htmldoc", "this same server"}, "Do not call the server"},
      {"asyncio-client-each-time", "hot", {"storefront.py:9", "X509_STORE_load_file_ex"}, "another thread"},
      {"go-transport-leak", "saturated", {"1016 are connections", "Most are idle"}, "Share one client"},
      {"git-prompt", "input", {"git-remote-http", "terminal"}, "prompt"},
      {"perl-retry-sleep", "saturated", {"Geocoder.pm:15"}, "Do not sleep"},
      {"truncated-archive", "hot", {"in inflate", "at the end of", "edge-0006.log.gz"}, "end of input"},
      {"python-rate-limit", "waiting", {"back-off", "127.0.0.1:23600"}, "rate limit"},
      {"postgres-migration", "blocked", {"idle in transaction", "ALTER TABLE"}, "End the transaction"},
      {"node-backpressure", "unknown", {"stopped reading from 127.0.0.1:24510"}, "nothing consumes"},
      {"nginx-disk-limit", "saturated", {"for the disk", "read_bps_device"}, "limit on disk I/O"},
      {"php-full-code-cache", "hot", {"compiling source files"}, "cache of compiled code"},
      {"java-class-cycle", "deadlock", {"initialisation of class"}, "initialiser"},
      {"sqlite-scan", "hot", {"purge-tickets.pl:21", "sqlite3_step", "read calls"}},
      {"go-client-each-time", "hot", {"main.go:31", "AppendCertsFromPEM"}},
      {"php-session-cleanup", "kernel", {"fstatat", "session_start"}},
      {"go-opens-fifo", "blocked", {"control", "a named pipe"}},
      {"crowded-client", "queued", {"(waits)"}},
      {"puma-busy-redis", "waiting", {"16 connections", "app.rb:8", "keysCommand"}, "More workers would only wait"},
      {"puma-many-threads", "waiting", {"20 clients", "20 threads", "keysCommand"}, "Ask less of that process"},
      {"puma-reactor", "waiting", {"20 clients", "20 threads"}},
      {"python-nested-pool", "blocked", {"Each of a pool's 4 workers", "thumbs.py:14"}, "a pool of their own"},
      {"one-sample", "hot", {"only 1 sample"}},
      {"php-offset-paging", "waiting", {"(postgres)", "OFFSET"}},
  };
  for (const Trial& trial : trials) {
    SCOPED_TRACE(trial.name);
    const Screen screen = replay("trial-" + trial.name);
    screen.expect_cause(trial.kind, trial.words);
    if (trial.cure.empty()) continue;
    EXPECT_THAT(screen.first()["cure"], HasSubstr(trial.cure));
  }
}

TEST(Trials, NoHealthyTwinIsGivenACureOrCalledSick) {
  int twins = 0;
  for (const std::string& name : corpus_names()) {
    if (!name.starts_with("trial-") || !name.ends_with("-twin")) continue;
    const Screen screen = replay(name);
    EXPECT_THAT(screen.headline(), testing::ContainsRegex(": (idle|working)\\.")) << name;
    EXPECT_THAT(screen.text(), Not(HasSubstr("Cure:"))) << name;
    ++twins;
  }
  EXPECT_EQ(twins, 14);
}

TEST(Trials, ASeriesOfSlowAnswersIsNoStall) {
  for (const char* name : {"trial-puma-busy-redis", "trial-puma-many-threads"}) replay(name).expect_none({"stall"});
}

TEST(Trials, ACallIsNamedByItsWrapperAndNotByGlibcsHelper) {
  EXPECT_THAT(replay("trial-perl-scan").text(), testing::ContainsRegex("in the kernel: [a-z_]*pread"));
}

TEST(Trials, AroundPassesOverBareAddressesAndCountsUnreadCallsApart) {
  EXPECT_THAT(pausestack_text({"report", corpus_file("trial-perl-scan-plain"), "--around", "reconcile.pl:8"}),
              testing::AllOf(HasSubstr(" 1% with nothing called, 17% unknown"), HasSubstr("XS_DBI_dispatch")));
}

TEST(Trials, TheNextCommandHasSudoIfThisOneHad) {
  SKIP_UNLESS_ROOT();
  const Arguments report = {"report", corpus_file("trial-perl-scan")};
  EXPECT_THAT(pausestack_text(report, {.environment = {"SUDO_UID=1000"}}), HasSubstr("Next: sudo pausestack report"));
  EXPECT_THAT(pausestack_text(report), HasSubstr("Next: pausestack report"));
}

TEST(Trials, TheTextOfTheNamedLineFollowsTheFinding) {
  EXPECT_THAT(replay("trial-node-quadratic").text(),
              HasSubstr("indexByPath.\n    build-redirects.js:9  return pages.reduce((index, page) => ({ ...index"));
}

TEST(Trials, TheHeadlineTellsASickProcessAtWorkFromAHealthyOne) {
  EXPECT_THAT(replay("trial-redis-keys").headline(), HasSubstr(": too busy for its clients."));
  EXPECT_THAT(replay("trial-java-full-heap").headline(), HasSubstr(": short of memory."));
}

}  // namespace
}  // namespace pausestack::test
