// Which rows a table has, how they are cut, and that what it prints can be typed back in.
#include <fmt/format.h>

#include "tests/support/made_up.h"
#include "tests/support/screen.h"

namespace pausestack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

// What the table shows, without the findings above it and the samples below.
std::string table_in(const std::string& report) {
  const size_t start = report.find("95% range");
  return report.substr(start, report.find("\nSample", start) - start);
}

std::string in_terminal(int columns, const std::string& arguments) {
  return shell(fmt::format("NO_COLOR=1 script -qc 'stty cols {}; {} {}' /dev/null | tr -d '\\r'", columns,
                           product_path(), arguments));
}

// Twenty callers that each lose a little, above two leaves.
void write_long_chain() {
  std::vector<Stretch> stretches = {{200, "main:11 other:21"}};
  std::string chain = "main:12";
  for (int i = 1; i <= 20; ++i) {
    chain += fmt::format(" pass{}:{}", i, 100 * i + 1);
    stretches.push_back({15, chain});
  }
  stretches.push_back({300, chain + " scan:31"});
  stretches.push_back({200, chain + " copy:41"});
  write_text("pausestack.jsonl", made_up_recording(stretches));
}

TEST(Tables, KeepTheLinesWhereTimeIsSpentOrDivides) {
  write_long_chain();
  EXPECT_THAT(table_in(pausestack_text({"report"})), AllOf(HasSubstr("scan "), HasSubstr("copy "), HasSubstr("other "),
                                                           HasSubstr("pass20 "), HasSubstr("more rows")));
}

TEST(Tables, SortBySelf) {
  write_long_chain();
  EXPECT_THAT(pausestack_text({"report", "--sort", "SELF"}),
              ContainsRegex("self +share[^\n]*\n +30% +30% [^\n]* scan [^\n]*\n +20% +20% "));
  EXPECT_EQ(pausestack_json({"report", "--sort", "self"})["groups"][0]["lines"][0]["function"], "scan");
  EXPECT_THAT(pausestack({"report", "--sort", "self", "--tree"}).err, HasSubstr("cannot go with"));
}

TEST(Tables, AnnotateLeadsWithTheCostliestFunctions) {
  write_long_chain();
  const std::string text = pausestack_text({"annotate", "--top", "3"});
  EXPECT_THAT(text, AllOf(ContainsRegex("wall time.\n\nscan: 30% in itself or a library"), HasSubstr("\ncopy: 20%"),
                          Not(HasSubstr("pass7")), HasSubstr("21 more functions")));
}

TEST(Tables, AreCutInATerminalWhereNamesDoNotDifferAndNeverInAPipe) {
  const std::string start(120, 'a');
  const std::string end(120, 'z');
  write_text("pausestack.jsonl", made_up_recording({{60, fmt::format("main:11 {}_first_{}:21", start, end)},
                                                    {40, fmt::format("main:12 {}_second_{}:31", start, end)}}));
  EXPECT_THAT(table_in(pausestack_text({"report"})), HasSubstr(start + "_second_" + end));
  EXPECT_THAT(table_in(in_terminal(400, "report")), HasSubstr(start + "_second_" + end));
  const std::string narrow = table_in(in_terminal(100, "report"));
  EXPECT_THAT(narrow, AllOf(HasSubstr("a_first_z"), HasSubstr("a_second_z"), Not(ContainsRegex("[^\n]{101}"))));
}

TEST(Tables, TellOverloadsApart) {
  write_text(
      "pausestack.jsonl",
      made_up_recording(
          {{40, "main:11 put:21"}, {30, "main:12 put:31"}, {20, "main:13 get<int>:41"}, {10, "main:14 get<long>:41"}}));
  EXPECT_THAT(table_in(pausestack_text({"report", "--by", "function"})),
              AllOf(ContainsRegex("put +app.c:20"), ContainsRegex("put +app.c:30"), HasSubstr("get<int>"),
                    HasSubstr("get<long>")));
}

TEST(Patterns, EveryKindOfNameThatIsPrintedMatches) {
  for (const auto& [name, printed] : {std::pair("work-convert_records", "allocation"),
                                      {"work-compare_names", "collation"},
                                      {"work-regex", "a regular expression"},
                                      {"work-git", "compression"},
                                      {"work-blas", "libopenblasp-r0.3.21.so"},
                                      {"flask-threads", "requests.get"},
                                      {"flask-threads", "pay web_shop.py:20"},
                                      {"exceptions", "exception unwinding"},
                                      {"java-monitor", "[generated code]"}}) {
    const Screen screen = replay(name);
    EXPECT_THAT(unwrapped(screen.text()), HasSubstr(printed));
    const int pid = screen.first()["pids"].at(0);
    const int tid = screen.first()["tids"].at(0);
    const Json report = pausestack_json({"report", corpus_file(name), "--process", std::to_string(pid), "--thread",
                                         std::to_string(tid), "--focus", printed});
    EXPECT_GT(report["groups"].at(0)["selected"]["fraction"], 0.2) << printed;
  }
  write_text("pausestack.jsonl", made_up_recording({{75, "main:11 Parser::parse_line:21"}, {25, "main:12"}}));
  for (const char* cut : {"...::parse_line", "Parser::par..."})
    EXPECT_EQ(pausestack_json({"report", "--focus", cut})["groups"][0]["selected"]["fraction"], 0.75) << cut;
}

TEST(ByValue, SplitsTheInnermostCall) {
  write_text("pausestack.jsonl", R"({"format":"pausestack","version":2,"interval_ns":1000000}
{"type":"function","name":"ns::expand","line":1}
{"type":"frame","function":0}
{"type":"stacks","frames":[0,0]}
{"type":"arguments","depths":[0,1],"names":["name","name"],"values":["INNER\u001b","OUTER"],"read_late":[false,false]}
{"type":"arguments","depths":[0],"names":["name"],"values":["OUTER"],"read_late":[false]}
{"type":"sample","stack":1,"state":"running","arguments":0}
{"type":"sample","stack":0,"state":"running","arguments":1}
{"type":"sample","stack":0,"state":"running"}
{"type":"process","pid":1,"name":"cpp"}
{"type":"thread","process":0,"tid":1}
{"type":"pause","ns":1000000,"weight":6,"ran":[0,0]}
{"type":"pause","ns":7000000,"weight":3,"ran":[0,1]}
{"type":"pause","ns":10000000,"ran":[0,2]}
{"type":"end","ns":11000000}
)");
  EXPECT_THAT(pausestack_text({"report", "--by-value", " ns::expand: name "}),
              ContainsRegex("60% [^\n]* INNER.x1b\n +30% [^\n]* OUTER\n +10% [^\n]* .not read.\n"));
  const Json values = pausestack_json({"report", "--by-value", "expand:name"})["groups"][0]["values"];
  EXPECT_EQ(values.at(1)["value"], "OUTER");
  EXPECT_NEAR(values.at(1)["fraction"].get<double>(), 0.3, 1e-6);
  for (const auto& [wrong, message] : {std::pair("expand:title", "It has name"),
                                       {"shrink:name", "matches no sample"},
                                       {"ns::expand", "is not FUNCTION:ARGUMENT"}})
    EXPECT_THAT(pausestack({"report", "--by-value", wrong}).err, HasSubstr(message));
  EXPECT_THAT(pausestack({"report", corpus_file("work-git"), "--by-value", "deflate:flush"}).err,
              HasSubstr("Record with --args"));
}

}  // namespace
}  // namespace pausestack::test
