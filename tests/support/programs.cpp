#include "tests/support/programs.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>

namespace pausestack::test {
namespace {

// Each word of a command that needs an optional program, and that program.
const std::map<std::string, std::string> kOptionalPrograms = [] {
  std::map<std::string, std::string> programs = {{"-fuse-ld=gold", "ld.gold"}, {"dwp", "dwp"},
                                                 {"-fuse-ld=lld", "ld.lld"},   {"-extldflags=-fuse-ld=lld", "ld.lld"},
                                                 {"-fuse-ld=mold", "mold"},    {"cpack", "rpmbuild"}};
  std::istringstream names(
      "callgrind_annotate clang clang++ debuginfod debuginfod-find dwz go initdb java javac llvm-symbolizer lz4 man "
      "musl-gcc nginx node python3-config redis-server runc rustc sqlite3 tmux zsh zstd");
  for (std::string name; names >> name;) programs[name] = name;
  return programs;
}();

// scripts/fetch-servers puts them there, as installing their packages would start them as services.
[[maybe_unused]] const bool kHasServersOnPath = [] {
  const char* const path = std::getenv("PATH");
  const std::string both = fmt::format("{}/build-servers/bin:{}", PAUSESTACK_SOURCE_DIR, path != nullptr ? path : "");
  return setenv("PATH", both.c_str(), 1) == 0;
}();

bool is_on_path(const std::string& name) {
  const char* const path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (std::error_code error; std::filesystem::exists(std::filesystem::path(folder) / name, error)) return true;
  }
  return false;
}

void mark_skipped(const std::string& why) { GTEST_SKIP() << why; }

void require(bool is_installed, const std::string& what) {
  const char* const setting = std::getenv("PAUSESTACK_TESTS");
  const std::string_view mode = setting != nullptr ? setting : "";
  if (is_installed && mode != "core") return;
  if (mode == "all") throw std::runtime_error("needs " + what + ", which is not installed");
  skip_test("needs " + what + ", which scripts/test --all has");
}

}  // namespace

void skip_test(const std::string& why) {
  mark_skipped(why);
  // GoogleTest takes this exception to mean that the result has been reported, and only ends the test.
  throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
}

void require_program(const std::string& name) { require(is_on_path(name), name); }

void require_file(const std::string& path, const std::string& what) { require(std::filesystem::exists(path), what); }

void require_programs_in(const std::vector<std::string>& command) {
  const bool is_shell = command.size() > 2 && command.front().ends_with("sh") && command.rbegin()[1] == "-c";
  const bool is_env = command.size() > 1 && command.front().ends_with("/env");
  std::string line = is_shell ? command.back() : command[is_env ? 1 : 0];
  std::ranges::replace_if(
      line, [](char c) { return std::string_view(";|&()'\"").find(c) != std::string_view::npos; }, ' ');
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    if (word == "-m32") require_file("/usr/lib32/libc.a", "a 32-bit C library");
    const auto program = kOptionalPrograms.find(word.starts_with("/usr/bin/") ? word.substr(9) : word);
    if (program != kOptionalPrograms.end()) require_program(program->second);
  }
}

}  // namespace pausestack::test
