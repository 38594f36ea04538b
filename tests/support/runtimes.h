#pragma once

#include "tests/support/product.h"

namespace pausestack::test {

/// Debian's Python, and those in the folders under PAUSESTACK_RUNTIMES, which scripts/fetch-runtimes fills.
Arguments pythons();
/// The same for `go`.
Arguments go_commands();
/// What a test of one of those is called.
std::string runtime_name(const testing::TestParamInfo<std::string>& info);

/// A command for one of the scripts in tests/targets/python. Those that call C find their library built.
Arguments python_script(const std::string& python, const std::string& script, const std::string& mode = "");

}  // namespace pausestack::test
