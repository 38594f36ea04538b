// What a busy program is doing, and what would make that less.
#include <fmt/format.h>

#include "tests/support/screen.h"

namespace pausestack::test {
namespace {

void expect_overhead(const std::string& name, const std::string& rule, const Arguments& words) {
  const Screen screen = replay(name);
  screen.expect_cause("overhead", words);
  EXPECT_EQ(screen.first()["rule"], rule) << name;
  EXPECT_TRUE(screen.first()["cure"].is_string()) << name;
}

void expect_overhead_and_twin(const std::string& name, const std::string& rule, const Arguments& words) {
  expect_overhead(name, rule, words);
  replay(name + "-twin").expect_none({"overhead"});
}

TEST(TheWork, TheHeadlineHasTheLineAndTheLibrarysFunction) {
  replay("work-compare_names").expect_cause("hot", {"@collate", "is collation, in strcoll"});
  replay("work-regex").expect_cause("hot", {"<string>:1", "a regular expression"});
  replay("work-git").expect_cause("hot", {"deflate", "compression", "customers.dump"});
  // Nothing is known of this library.
  replay("work-blas-twin").expect_cause("hot", {"@invert", "is in numpy.inv"});
}

TEST(TheWork, AStatementIsNamedWithoutItsLiterals) {
  const Screen screen = replay("work-postgres");
  EXPECT_THAT(screen.first()["text"].get<std::string>(), HasSubstr("`select * from notes where note = ? and id > ?;`"));
  EXPECT_THAT(shell("zcat " + corpus_file("work-postgres")), Not(HasSubstr("hunter2")));
}

TEST(Progress, HasTheTrueRateAndTimeLeft) {
  for (const char* name : {"work-read_archive", "work-map_archive"}) {
    const Screen screen = replay(name);
    screen.expect_cause("hot", {"of 1.0 GB in /srv/run/archive.tar", "about 1 min 40 s"});
    const Json progress = screen.json()["progress"].at(0);
    EXPECT_EQ(progress["size"], 1'000'000'000) << name;
    EXPECT_NEAR(progress["bytes_per_second"].get<double>(), 10e6, 0.3e6) << name;
    EXPECT_NEAR(progress["seconds_left"].get<double>(), 98, 4) << name;
  }
}

TEST(Progress, HasNoTimeLeftUnlessTheOffsetMovesSteadily) {
  EXPECT_EQ(replay("work-read_archive-twin").json()["progress"], Json::array());
  const Json glimpse = replay("work-read_archive-dump").json()["progress"].at(0);
  EXPECT_GT(glimpse["offset"], 10e6);
  EXPECT_EQ(glimpse["seconds_left"], Json());
  // From 10 MB on, this copy stands still.
  shell(fmt::format(R"(zcat {} | sed -E 's/"offsets":\[[0-9]{{8}}\]/"offsets":[10000000]/' >stalled)",
                    corpus_file("work-read_archive")));
  EXPECT_EQ(Screen(scratch() / "stalled").json()["progress"].at(0)["seconds_left"], Json());
}

TEST(Overhead, TinyCalls) {
  expect_overhead_and_twin("work-export_rows", "tiny_calls", {"write(/srv/run/rows.csv)", "6 bytes", "@write_row"});
  const Json call = replay("work-export_rows").json()["calls"].at(0);
  EXPECT_EQ(call["syscall"], "write");
  EXPECT_EQ(call["object"], "/srv/run/rows.csv");
  EXPECT_NEAR(call["mean_bytes"].get<double>(), 6, 0.01);
  EXPECT_GT(call["per_second"], 100'000);
  EXPECT_EQ(call["error"], Json());
}

TEST(Overhead, ASyncForEachRow) {
  expect_overhead_and_twin("work-commit_rows", "frequent_syncs", {"fsync", "@commit_row", "40 bytes"});
}

TEST(Overhead, ACallThatKeepsFailing) {
  replay("work-find_settings").expect_cause("hot", {"settings-of-the-shop.conf", "ENOENT", "@open_settings"});
  replay("work-awk").expect_cause("hot", {"openat(lookup.tsv)", "ENOENT"});
  EXPECT_EQ(replay("work-awk").json()["calls"].at(0)["error"], "ENOENT");
  EXPECT_THAT(replay("work-find_settings-twin").text(), Not(HasSubstr("fails")));
}

TEST(Overhead, RoundTripsAreNoSlowPeer) {
  expect_overhead_and_twin("work-round-trips", "round_trips",
                           {replay("work-round-trips").fact("redis"), "for each request", "@one_query"});
  // Its requests take 25 ms, so no client counts as kept waiting.
  expect_overhead("work-round-trips-quick", "round_trips", {"for each request", "postgres", "load_balance"});
  expect_overhead("work-round-trips-job", "round_trips", {"redis-server", "@one_query"});
  for (const char* name : {"flask-threads", "slow-database"}) replay(name).expect_none({"overhead"});
}

TEST(Overhead, Nagle) { expect_overhead_and_twin("work-answer_in_pieces", "nagle", {"Nagle", "40 ms"}); }

TEST(Overhead, ProcessStarts) {
  expect_overhead_and_twin("work-starts", "process_starts", {"processes a second, running date ("});
  expect_overhead("work-starts-plain", "process_starts", {"up to", "date", "whole machine"});
}

TEST(Overhead, ItsOwnThreadsCrowdIt) {
  expect_overhead_and_twin("work-blas", "run_queue", {"more threads than cores", "libopenblas"});
  EXPECT_NE(replay("work-blas").json()["verdict"], "spinning");
}

TEST(Overhead, AllocationForManyLines) {
  expect_overhead_and_twin("work-convert_records", "allocation", {"allocation", "for 4 lines"});
  replay("work-convert_records-twin").expect_cause("hot", {"@list_tags", "is allocation"});
}

TEST(Overhead, FalseSharing) {
  expect_overhead_and_twin("work-count_rows", "false_sharing", {"totals+8", "@count_row"});
  // Its registers never change, but its count does.
  EXPECT_EQ(replay("work-count_rows-twin").json()["verdict"], "working");
}

TEST(Overhead, AnUnoptimisedBuild) {
  expect_overhead("work-rust-debug", "unoptimised_build", {"without optimisation", "@smooth"});
  expect_overhead("work-rust-bare", "unoptimised_build", {"without optimisation"});
  const Screen slow = replay("work-clang-O0");
  slow.expect_cause("hot", {"@sum_prices"});
  EXPECT_EQ(slow.json()["findings"].at(1)["rule"], "unoptimised_build");
  for (const char* name : {"work-rust-release", "work-clang-O2"}) replay(name).expect_none({"overhead"});
}

Screen edited(const std::string& name, const std::string& edit) {
  shell(fmt::format("zcat {} | sed -E '{}' >edited", corpus_file(name), edit));
  return Screen(scratch() / "edited");
}

// It gives each survey a count that grows by a thousand a second.
std::string with_starts(const std::string& keys) {
  return R"(s/("type":"survey","process":[0-9]+,"ns":([0-9]+)[0-9]{6}),/\1,"starts":\2,)" + keys + "/";
}

TEST(Overhead, StartsBesideRealWorkDoNotHideIt) {
  for (const char* name : {"work-postgres", "work-regex", "work-export_rows"}) {
    const Screen screen = edited(name, with_starts(""));
    ASSERT_TRUE(screen.recording().readings.surveys.back().starts) << name;
    EXPECT_EQ(screen.first()["rule"], replay(name).first()["rule"]) << name;
  }
  const std::string without_own_count = R"sed(s/,"start(s|ed_programs|ed_counts)":([0-9]+|\[[^]]*\])//g;)sed";
  edited("work-starts-twin", without_own_count + with_starts(R"("machine_wide":true,)")).expect_none({"overhead"});
}

TEST(Overhead, OrdinaryAnswersAreNoFailuresAndPacketsCannotBeBuffered) {
  EXPECT_NE(edited("work-awk", "s/ENOENT/EINPROGRESS/").first()["rule"], "failing_calls");
  edited("work-export_rows", "s|/srv/run/rows.csv|/dev/net/tun|").expect_none({"overhead"});
}

}  // namespace
}  // namespace pausestack::test
