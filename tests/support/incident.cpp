#include "tests/support/incident.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "report/text.h"

namespace pausestack::test {

std::string unwrapped(const std::string& text) {
  std::istringstream words(text);
  std::string result;
  for (std::string word; words >> word;) result += word + " ";
  return result;
}

std::string first_screen(const std::string& text) {
  std::vector<std::string> lines = report::split_lines(text);
  lines.resize(24);
  return fmt::to_string(fmt::join(lines, "\n"));
}

Screen::Screen(Arguments arguments, const Setup& setup) {
  const bool has_length = std::ranges::count(arguments, "-d") + std::ranges::count(arguments, "--") > 0;
  if (!has_length) arguments.insert(arguments.begin(), {"-d", "1s"});
  const std::string file = setup.unprivileged ? "plain.jsonl" : "pausestack.jsonl";
  arguments.insert(arguments.begin(), {"record", "-i", "3ms", "-o", file});
  text_ = pausestack_text(arguments, setup);
  json_ = pausestack_json({"report", file}, setup);
  // So every reading that a finding rests on has to be saved.
  EXPECT_EQ(pausestack_text({"report", file}, setup), text_);
}

std::vector<std::string> Screen::kinds() const {
  std::vector<std::string> kinds;
  for (const Json& finding : json_["findings"]) kinds.push_back(finding["kind"]);
  return kinds;
}

void Screen::expect_cause(const std::string& kind, const Arguments& words) const {
  SCOPED_TRACE(text_);
  EXPECT_EQ(first()["kind"], kind);
  const std::string sentence = first()["text"];
  for (const std::string& word : words) EXPECT_THAT(sentence, HasSubstr(word));
  std::vector<std::string> lines = report::split_lines(text_);
  lines.resize(7);  // The headline, a blank line, and five.
  EXPECT_THAT(unwrapped(fmt::to_string(fmt::join(lines, " "))), HasSubstr(unwrapped(sentence)));
}

void Screen::expect_only(const std::string& kind) const { EXPECT_THAT(kinds(), testing::ElementsAre(kind)) << text_; }

void Screen::expect_idle() const {
  expect_only("idle");
  EXPECT_THAT(text_.substr(0, text_.find('\n')), HasSubstr(": idle."));
  EXPECT_THAT(text_, Not(testing::ContainsRegex("SPINNING|DEADLOCK|deadlocked|stuck|if removed")));
}

std::string dump_kind(pid_t pid) { return pausestack_json({"dump", std::to_string(pid)})["findings"].at(0)["kind"]; }

std::string port_of(const Child& server) { return std::to_string(std::stoi(server.out())); }

void wait_for_connections(const std::string& port, size_t count) {
  const std::string established = fmt::format(" 0100007F:{:04X} 01 ", std::stoi(port));
  const auto has_them = [&] {
    const auto is_one = [&](const std::string& line) { return line.find(established) != std::string::npos; };
    return std::ranges::count_if(report::split_lines(read_text("/proc/net/tcp")), is_one) >= static_cast<long>(count);
  };
  if (!eventually(has_them)) throw std::runtime_error("too few connections to port " + port);
}

std::string incident_line(const std::string& name) {
  return fmt::format("incidents.cpp:{}", mark("incidents.cpp", name));
}

}  // namespace pausestack::test
