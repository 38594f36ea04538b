// Shares, filters, drilling down and comparing, on recordings whose answers are known exactly.
#include <random>

#include "report/analysis/comparison.h"
#include "report/analysis/names.h"
#include "report/recording/reader.h"
#include "tests/support/made_up.h"
#include "tests/support/product.h"

namespace pausestack::test {
namespace {

using testing::ContainsRegex;
using LineShares = std::map<int, double>;

const std::vector<Stretch> kSolver = {
    {50, "main:11 solve:21 solve:21 solve:22 malloc:31"}, {25, "main:11 solve:23"}, {25, "main:12 save:41", false}};

LineShares shares_by_line(const Json& rows) {
  LineShares shares;
  for (const Json& row : rows) shares[row["line"]] = row["fraction"];
  return shares;
}

Json solver_group(Arguments flags) {
  write_text("pausestack.jsonl", made_up_recording(kSolver));
  flags.insert(flags.begin(), "report");
  return pausestack_json(flags)["groups"][0];
}

TEST(Report, ALineCountsOncePerSample) {
  const Json group = solver_group({});
  EXPECT_EQ(shares_by_line(group["lines"]),
            (LineShares{{11, .75}, {12, .25}, {21, .5}, {22, .5}, {23, .25}, {31, .5}, {41, .25}}));
  EXPECT_NEAR(group["lines"][0]["low"].get<double>(), 0.6570, 1e-4);
  EXPECT_NEAR(group["lines"][0]["high"].get<double>(), 0.8245, 1e-4);
  EXPECT_EQ(row_of(group, "save")["waiting"], .25);
  EXPECT_EQ(row_of(solver_group({"--by", "function"}), "solve")["fraction"], .75);
  EXPECT_THAT(
      pausestack_text({"report"}),
      testing::AllOf(ContainsRegex("50% +40-60% +50% +0% +malloc +app.c:31\n +from solve app.c:22 < solve app.c:21\n"),
                     HasSubstr("app.c:11 2.9-5.7x")));
}

TEST(Report, FiltersSayWhatTheSharesAreOf) {
  EXPECT_EQ(solver_group({"--focus", "malloc|save"})["selected"]["fraction"], .75);
  EXPECT_EQ(shares_by_line(solver_group({"--focus", "app.c:23"})["lines"]), (LineShares{{11, .25}, {23, .25}}));
  EXPECT_EQ(shares_by_line(solver_group({"--ignore", "SOLVE"})["lines"]), (LineShares{{12, .25}, {41, .25}}));
  EXPECT_EQ(solver_group({"--state", "waiting", "--thread", "APP", "--process", "100"})["selected"]["fraction"], .25);
  EXPECT_EQ(shares_by_line(solver_group({"--from", "505ms", "--to", "1s"})["lines"]),
            (LineShares{{11, .5}, {23, .5}, {12, .5}, {41, .5}}));
  EXPECT_THAT(pausestack_text({"report", "--from", "0.5s", "--focus", "save"}),
              HasSubstr("wall time under --from 0.5s.\n  --focus save matches 49%"));
  EXPECT_EQ(pausestack_json({"samples", "--all", "--focus", "app.c:23"})["pauses"].size(), 25U);
  EXPECT_EQ(pausestack_json({"samples", "-n", "7"})["pauses"].size(), 7U);
  for (const char* flag : {"--focus", "--thread", "--process", "--around"})
    EXPECT_THAT(pausestack({"report", flag, "nothing"}).err, ContainsRegex("nothing matches no"));
  EXPECT_EQ(pausestack({"report", "--focus", "(("}).status, 2);
}

TEST(Report, ButterflyAndTreeUnderRecursion) {
  const Json around = solver_group({"--around", "solve"})["around"];
  EXPECT_EQ(around["fraction"], .75);
  EXPECT_EQ(shares_by_line(around["callers"]), (LineShares{{11, .75}, {21, .5}}));
  EXPECT_EQ(shares_by_line(around["callees"]), (LineShares{{21, .5}, {22, .5}, {31, .5}}));
  EXPECT_EQ(shares_by_line(solver_group({"--around", "app.c:11"})["around"]["callees"]),
            (LineShares{{21, .5}, {23, .25}}));
  EXPECT_THAT(pausestack_text({"report", "--around", "solve"}),
              ContainsRegex("Called from\n +75%.*solve: 75% .*Calls\n +50%"));
  EXPECT_THAT(
      pausestack_text({"report", "--tree"}),
      ContainsRegex("75% +65-83%  main +app.c:11\n +50% +40-60%   solve +app.c:21\n.*2 more frames.*    malloc"));
}

TEST(Report, AnnotatesSourceFoundThroughAMap) {
  write_text("pausestack.jsonl", made_up_recording(kSolver));
  EXPECT_THAT(pausestack_text({"annotate"}), HasSubstr("try --source-map"));
  shell(R"(mkdir moved; seq -f 'line %g' 50 | sed 's/$/\r/' > moved/app.c)");
  EXPECT_THAT(pausestack_text({"annotate", "--source-map", "/src/=moved"}),
              ContainsRegex("\n +10  line 10\n +75% +65-83% +11  line 11\n"));
}

TEST(Report, MergesRecordings) {
  write_text("a", made_up_recording({{30, "main:11"}}));
  write_text("b", made_up_recording({{10, "main:12"}}));
  const Json report = pausestack_json({"report", "a", "b"});
  EXPECT_EQ(report["pauses"], 40);
  EXPECT_EQ(shares_by_line(report["groups"][0]["lines"]), (LineShares{{11, .75}, {12, .25}}));
}

TEST(Diff, FindsARealChangeAfterLinesHaveShifted) {
  write_text("before", made_up_recording({{300, "main:11 slow:21"}, {350, "main:12 a:31"}, {350, "main:12 a:32"}}));
  write_text("after", made_up_recording({{100, "main:11 slow:21"}, {360, "main:12 a:31"}, {540, "main:12 a:32"}}, 7));
  std::map<int, int> marked;
  const Json diff = pausestack_json({"diff", "before", "after"});
  for (const Json& row : diff["groups"][0]["lines"]) {
    EXPECT_EQ(row["line"], row["line_before"].get<int>() + 7);
    if (row["significant"])
      marked[row["line_before"]] = static_cast<int>(std::lround(100 * row["change"]["fraction"].get<double>()));
  }
  EXPECT_EQ(marked, (std::map<int, int>{{11, -20}, {21, -20}, {12, 20}, {32, 19}}));
  EXPECT_THAT(pausestack_text({"diff", "before", "after"}), ContainsRegex("\\* +30% +10% +-20 +-23 to -17  slow"));
}

TEST(Diff, LikeRunsShowNoFindingHoweverManyRowsAreTested) {
  std::mt19937 random(1);
  const auto sample_run = [&] {
    std::vector<Stretch> stretches(60);
    for (size_t i = 0; i < stretches.size(); ++i) stretches[i].stack = "main:11 f:" + std::to_string(100 + i);
    for (int i = 0; i < 600; ++i) ++stretches[random() % stretches.size()].pauses;
    report::Recording recording;
    report::Reader("run", 0, recording).feed(made_up_recording(stretches));
    return recording;
  };
  int alarms = 0;
  for (int round = 0; round < 30; ++round) {
    const report::Recording before = sample_run();
    const report::Recording after = sample_run();
    alarms += std::ranges::any_of(compare(report::Profile(before), report::Profile(after)).at(0).lines,
                                  &report::Change::is_significant)
                  ? 1
                  : 0;
  }
  EXPECT_EQ(alarms, 0);
}

TEST(Names, TemplateArgumentsAreDropped) {
  EXPECT_EQ(report::short_name("std::map<int, std::pair<a, b> >::operator[]"), "std::map::operator[]");
  EXPECT_EQ(report::short_name("std::operator<< <char>"), "std::operator<<");
  EXPECT_EQ(report::short_name("ptr<T>::operator->"), "ptr::operator->");
  EXPECT_EQ(report::short_name("(anonymous namespace)::f::{lambda()#1}::operator()"), "f::{lambda()#1}");
  EXPECT_EQ(report::short_name("<Vec<T> as Clone>::clone"), "<Vec as Clone>::clone");
}

}  // namespace
}  // namespace pausestack::test
