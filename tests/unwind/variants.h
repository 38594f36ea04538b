#pragma once

// Building and sampling the programs in tests/targets/variants.
#include <fmt/format.h>

#include <algorithm>

#include "sampler/os/stat.h"
#include "tests/support/incident.h"

namespace pausestack::test {

/// Runs a line of bash in a new directory of the scratch directory, which it returns. $V is the variants' folder.
inline std::string build_variant(const std::string& line) {
  static int count = 0;
  std::string directory = scratch() / fmt::format("variant{}", ++count);
  shell(fmt::format("V='{}'; mkdir -m 777 {}; cd {}; {}", source_path("tests/targets/variants"), directory, directory,
                    line));
  return directory;
}

inline void wait_until_main_sleeps(pid_t pid) {
  if (!eventually([&] { return sampler::read_stat(pid).value_or(sampler::Stat()).state == 'S'; }))
    throw std::runtime_error("the main thread never slept");
}

/// Records a process, and gives every thread of every pause.
inline std::vector<Json> sample_variant(pid_t pid, int pauses, Arguments options = {}, const Setup& setup = {}) {
  const std::string file = fmt::format("{}{}.jsonl", pid, setup.unprivileged ? "-plain" : "");
  options.insert(options.begin(), {"record", "-n", std::to_string(pauses), "-i", "1ms", "-o", file});
  options.push_back(std::to_string(pid));
  pausestack_text(options, setup);
  return all_samples(file);
}

/// "function:line" of each frame, innermost first, with "*" after an inlined one and "~" before a guessed one.
inline std::string outline(const Json& thread) {
  std::string text = " ";
  for (const Json& frame : thread["frames"]) {
    text += fmt::format("{}{}{}{} ", frame["guessed"] == true ? "~" : "",
                        frame["function"].is_null() ? "?" : frame["function"].get<std::string>(),
                        frame["line"].is_null() ? "" : ":" + frame["line"].dump(), frame["inlined"] == true ? "*" : "");
  }
  return text;
}

/// How much a module tells about its code.
enum class Detail { kNames, kLines, kInlinedCalls };

/// The outline of chain.c from `last` out to `root`.
inline std::string chain_outline(const std::string& root, Detail detail) {
  const auto line = [](const std::string& name) { return mark("variants/chain.c", name); };
  if (detail == Detail::kNames) return fmt::format(" last outer {} ", root);
  const std::string outer = detail == Detail::kLines
                                ? fmt::format("outer:{}", line("middle"))
                                : fmt::format("middle:{}* outer:{}", line("middle"), line("outer"));
  return fmt::format(" last:{} {} {}:{} ", line("last"), outer, root, line(root));
}

/// Checks every sample of a running chain.c: both threads, whole, and with nothing added.
inline void expect_chain(pid_t pid, Detail detail = Detail::kInlinedCalls, const Arguments& options = {},
                         const Setup& setup = {}, int pauses = 5) {
  wait_until_main_sleeps(pid);
  const std::vector<Json> threads = sample_variant(pid, pauses, options, setup);
  ASSERT_EQ(threads.size(), 2 * pauses);
  const std::string asleep = chain_outline("main", detail);
  const std::string running = chain_outline("worker", detail);
  for (const Json& thread : threads) {
    const bool is_main = thread["tid"] == pid;
    const std::string stack = outline(thread);
    ASSERT_EQ(thread["end"], "complete") << stack;
    ASSERT_THAT(stack, testing::ContainsRegex(is_main ? " rest[:0-9]* leaf[:0-9]* last" : " leaf[:0-9]* last"));
    ASSERT_THAT(stack, HasSubstr(is_main ? asleep : running));
  }
}

/// For test names that come from a table's `name` column.
inline constexpr auto kRowName = [](const auto& row) { return std::string(row.param.name); };

}  // namespace pausestack::test
