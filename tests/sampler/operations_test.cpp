// That what a thread is working on is gathered from the real kernel. What is made of it is tested in tests/findings.
#include <fmt/format.h>
#include <sys/stat.h>

#include "tests/support/incident.h"
#include "tests/support/postgres.h"

namespace pausestack::test {
namespace {

using report::Operation;
using report::Survey;

// A busy machine only takes longer.
bool has_operation(const Arguments& arguments, const std::function<bool(const Operation&)>& matches) {
  return eventually([&] {
    const Screen screen = record_screen(arguments);
    for (report::Id id = 0; id < screen.recording().operations.size(); ++id) {
      if (matches(screen.recording().operations[id])) return true;
    }
    return false;
  });
}

bool has_survey(const Child& target, const std::function<bool(const Survey&)>& matches) {
  return eventually(
      [&] { return std::ranges::any_of(record_screen({target.id()}).recording().readings.surveys, matches); });
}

TEST(Operations, TheFileAndTheSizeOfAWrite) {
  const Target target({"overheads", "export_rows"});
  for (const char* mode : {"auto", "running"}) {
    EXPECT_TRUE(has_operation({"--stop", mode, target.id()}, [](const Operation& operation) {
      return operation.call == "write" && operation.object.ends_with("/rows.csv") && operation.bytes == 6;
    })) << mode;
  }
}

TEST(Operations, ThePathAndTheErrorOfAnOpen) {
  const Target target({"overheads", "find_settings"});
  // A path on the heap takes many samples in the call, and perf may show a plain user none in the kernel.
  const char* const mode = geteuid() == 0 ? "auto" : "running";
  EXPECT_TRUE(has_operation({"--stop", mode, "-i", "1ms", "-d", "1s", target.id()}, [](const Operation& operation) {
    return operation.object == "settings-of-the-shop.conf" && operation.error == "ENOENT";
  }));
}

TEST(Operations, WhatTakesAPathsPlaceIsNotSaved) {
  const Target target({"overheads", "reuse_path_buffer"});
  EXPECT_TRUE(has_operation({"-i", "1ms", "-d", "1s", target.id()}, [](const Operation& operation) {
    EXPECT_THAT(operation.object, testing::AnyOf("", "missing"));
    return operation.error == "ENOENT";
  }));
  EXPECT_THAT(read_text("pausestack.jsonl"), Not(HasSubstr(R"("object":"hunter2")")));
}

TEST(Operations, TheAddressOfAHotStore) {
  const Target target({"overheads", "count_rows"});
  EXPECT_TRUE(has_operation({target.id()}, [](const Operation& operation) {
    return operation.variable.ends_with("totals+8") && operation.store_size == 8 && operation.store_address % 64 == 8;
  }));
}

TEST(Operations, ABackendsStatementIsMaskedUnlessSecretsAreKept) {
  Postgres postgres;
  postgres.start({"select pg_sleep(100), 'hunter2'"});
  postgres.wait_for_sessions(1, "wait_event = 'PgSleep'");
  const std::string backend = postgres.pid_where("wait_event = 'PgSleep'");
  EXPECT_TRUE(has_operation({backend}, [](const Operation& any) { return any.statement == "select pg_sleep(?), ?"; }));
  EXPECT_TRUE(has_operation({"--keep-secrets", backend},
                            [](const Operation& any) { return any.statement == "select pg_sleep(100), 'hunter2'"; }));
}

TEST(Surveys, TheOffsetInAFileThatIsReadOrMapped) {
  for (const char* scenario : {"read_archive", "map_archive"}) {
    EXPECT_TRUE(has_survey(Target({"overheads", scenario}), [](const Survey& survey) {
      return survey.files.size() == 1 && survey.files[0].path.ends_with("/archive.tar") && survey.files[0].offset > 0 &&
             survey.files[0].offset % 10'000 == 0;
    })) << scenario;
  }
}

TEST(Surveys, ExchangesAndMessagesThatNagleHoldsBack) {
  EXPECT_TRUE(has_survey(Target({"overheads", "answer_in_pieces"}), [](const Survey& survey) {
    return survey.held_by_nagle > 0 && survey.peers.size() == 1 && survey.peers[0].exchanges > 0;
  }));
}

// The first loop goes on until the count has begun, and the second starts a known number.
TEST(Surveys, CountEveryProcessThatItsDescendantsStartAndNoOther) {
  SKIP_UNLESS_ROOT();
  const Child stranger({"bash", "-c", "while :; do /bin/false; sleep 0.01; done"});
  const Target script({"/bin/bash", "-c", R"(echo ready
    until grep -qs '"starts"' pausestack.jsonl; do :; done
    for i in {1..100}; do (/bin/true; :); done; touch finished; exec 3<>fifo; read <&3)"},
                      {.before_exec = [] { mkfifo("fifo", 0666); }});
  Child sampler(product({"-d", "1h", script.id()}));
  wait_for_success("test -e finished");
  sampler.signal(SIGINT);
  sampler.wait();
  const Screen screen(scratch() / "pausestack.jsonl");
  std::map<std::string, uint64_t> counts;
  for (const Survey& survey : screen.recording().readings.surveys) {
    if (screen.recording().processes[survey.process].pid != script.pid()) continue;
    for (const report::Starts::Program& program : survey.starts.value_or(report::Starts()).programs)
      counts[program.name] = program.count;
  }
  EXPECT_EQ(counts["true"], 100);
  EXPECT_EQ(counts["false"], 0);
}

}  // namespace
}  // namespace pausestack::test
