#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/process.h"

namespace pausestack::test {

using Json = nlohmann::json;
using testing::HasSubstr;
using testing::Not;

/// The path of pausestack, or of a program from tests/targets. With `for_anyone`, of a copy that any user can run.
std::string product_path(bool for_anyone = false);
std::string target_path(const std::string& name, bool for_anyone = false);
/// A path in the source tree.
std::string source_path(const std::string& relative);

/// `pausestack ARGUMENTS...` as a command.
Arguments product(Arguments arguments, bool for_anyone = false);
Result pausestack(const Arguments& arguments, const Setup& setup = {});
/// These throw unless it succeeds. The second adds --json after the first argument.
std::string pausestack_text(const Arguments& arguments, const Setup& setup = {});
Json pausestack_json(Arguments arguments, const Setup& setup = {});

/// How far a share of so many samples may be from the truth: five standard errors of a share of one half, which has
/// the largest. Chance alone breaks that less than once in a million runs.
inline double share_bound(double samples) { return 5 * 0.5 / std::sqrt(samples); }

/// Throws unless the default recording comes to hold a pause.
void wait_for_a_pause();

/// A running program that has printed "ready".
class Target : public Child {
 public:
  /// The first word is a program from tests/targets, unless it has a slash.
  explicit Target(Arguments command, const Setup& setup = {});
  /// Sends SIGTERM, and returns the JSON that it prints last.
  Json finish();
};

/// The command that runs a script with a perf map, in which each function keeps its frame.
Arguments node_without_inlining(const std::string& script);

/// The line in tests/targets/`file` that ends in a comment "@name".
int mark(const std::string& file, const std::string& name);

/// The row of a report's group at a marked line, or of a function. Null if there is none.
Json row_at(const Json& group, const std::string& file, const std::string& name);
Json row_of(const Json& group, const std::string& function);
/// These throw if there is none.
Json group_named(const Json& report, const std::string& name);
Json thread_named(const Json& dump, const std::string& name);

/// Innermost first; "?" for a frame without a name.
std::vector<std::string> functions_of(const Json& thread);
/// The lines of the frames in `file`, innermost first.
std::vector<int> lines_in(const Json& thread, const std::string& file);
/// Every thread of every pause in a recording.
std::vector<Json> all_samples(const std::string& recording = "pausestack.jsonl");

}  // namespace pausestack::test

/// For a test that samples children which cannot give leave for that themselves.
#define SKIP_IF_YAMA_HIDES_CHILDREN()                                             \
  if (geteuid() != 0 && read_text("/proc/sys/kernel/yama/ptrace_scope") == "1\n") \
  GTEST_SKIP() << "needs root under Yama"

#define SKIP_UNLESS_ROOT() \
  if (geteuid() != 0) GTEST_SKIP() << "needs root"
