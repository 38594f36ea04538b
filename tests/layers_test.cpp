// What each folder may include, as docs/architecture.md draws it.
#include <fmt/format.h>

#include <fstream>
#include <regex>

#include "report/runtimes/registry.h"
#include "report/text.h"
#include "tests/support/product.h"

namespace pausestack::test {
namespace {

namespace fs = std::filesystem;

struct Layer {
  std::string folder;
  std::vector<std::string> may_include;  // Beside itself. "a/" stands for every folder in a.
};

// A folder names only folders above it. The exception is a folder of parts, such as the rules or a runtime: they
// include their interface from the folder around them, which lists them.
const std::vector<Layer> kLayers = {
    {"unwind/base", {}},
    {"unwind/frames", {"unwind/base"}},
    {"unwind/arch/x86", {"unwind/base", "unwind/frames"}},
    {"unwind/arch/aarch64", {"unwind/base", "unwind/frames"}},
    {"unwind/arch", {"unwind/base", "unwind/arch/x86", "unwind/arch/aarch64"}},
    {"unwind/elf", {"unwind/base", "unwind/frames", "unwind/arch"}},
    {"unwind/cfi", {"unwind/frames", "unwind/elf"}},
    {"unwind", {"unwind/base", "unwind/elf", "unwind/cfi"}},
    {"unwind/walk", {"unwind/frames", "unwind/arch", "unwind/elf", "unwind/cfi", "unwind"}},
    {"unwind/symbols", {"unwind/base", "unwind/frames", "unwind/elf", "unwind/cfi", "unwind", "unwind/walk"}},
    {"unwind/locks", {"unwind/base", "unwind/frames", "unwind/walk", "unwind/symbols"}},

    {"report", {}},
    {"report/knowledge", {}},
    {"report/runtimes/", {"report/knowledge", "report/runtimes"}},
    {"report/runtimes", {"report/knowledge", "report/runtimes/"}},
    {"report/secrets", {}},
    {"report/recording", {"report", "report/knowledge", "report/runtimes", "report/secrets"}},
    {"report/source", {"report/secrets", "report/recording"}},
    {"report/profile", {"report", "report/knowledge", "report/runtimes", "report/recording"}},
    {"report/waits", {"report", "report/knowledge", "report/runtimes", "report/profile"}},
    {"report/time", {"report", "report/runtimes", "report/recording", "report/profile", "report/waits"}},
    {"report/compare", {"report", "report/profile"}},
    {"report/demand", {"report/profile", "report/waits"}},
    {"report/findings/rules", {"report/knowledge", "report/profile", "report/time", "report/findings"}},
    {"report/findings", {"report/profile", "report/waits", "report/time", "report/demand", "report/findings/rules"}},
    {"report/wording",
     {"report", "report/knowledge", "report/runtimes", "report/recording", "report/profile", "report/waits",
      "report/findings"}},
    {"report/views",
     {"report", "report/knowledge", "report/runtimes", "report/recording", "report/source", "report/profile",
      "report/waits", "report/time", "report/compare", "report/findings", "report/wording"}},
    {"report/export",
     {"report", "report/source", "report/profile", "report/waits", "report/time", "report/compare", "report/findings",
      "report/wording", "report/views"}},

    {"sampler/model",
     {"unwind/base", "unwind/frames", "unwind/elf", "unwind/walk", "report/secrets", "report/recording"}},
    {"sampler/os", {"unwind/base", "report/secrets", "sampler/model"}},
    {"sampler/runtimes/",
     {"unwind/base", "unwind/frames", "unwind/elf", "unwind", "unwind/walk", "unwind/symbols", "report/knowledge",
      "report/runtimes", "report/runtimes/", "report/recording", "sampler/model", "sampler/runtimes"}},
    {"sampler/runtimes",
     {"unwind/base", "unwind/elf", "unwind", "unwind/walk", "unwind/symbols", "report/runtimes", "sampler/model",
      "sampler/runtimes/"}},
    {"sampler/copy", {"sampler/model", "sampler/runtimes"}},
    {"sampler/resolve",
     {"unwind", "unwind/walk", "unwind/symbols", "unwind/locks", "report", "report/knowledge", "report/runtimes",
      "report/recording", "sampler/model"}},
    {"sampler/record",
     {"unwind/base", "unwind/walk", "unwind/symbols", "report/knowledge", "report/runtimes", "report/secrets",
      "report/recording", "report/source", "sampler/model", "sampler/runtimes", "sampler/resolve"}},
    {"sampler/core",
     {"unwind/frames", "unwind/arch", "unwind/elf", "unwind", "report", "report/recording", "sampler/model",
      "sampler/runtimes", "sampler/copy"}},
    {"sampler/live/thread", {"unwind/base", "sampler/model", "sampler/os", "sampler/copy"}},
    {"sampler/live/pause",
     {"unwind/arch/x86", "unwind/arch/aarch64", "unwind/walk", "sampler/model", "sampler/os", "sampler/copy",
      "sampler/live/thread"}},
    {"sampler/live/perf",
     {"unwind/base", "report/recording", "sampler/model", "sampler/os", "sampler/live/thread", "sampler/live/pause"}},
    {"sampler/live/host", {"report/recording", "sampler/model", "sampler/os", "sampler/live/perf"}},
    {"sampler/live/strategies",
     {"unwind/base", "report", "sampler/model", "sampler/os", "sampler/live/thread", "sampler/live/pause",
      "sampler/live/perf"}},
    {"sampler/live/lookup", {"unwind/base", "report", "sampler/os"}},
    {"sampler/live/target",
     {"unwind/arch", "unwind/elf", "report", "report/knowledge", "report/runtimes", "report/recording", "sampler/model",
      "sampler/os", "sampler/runtimes", "sampler/copy", "sampler/live/thread", "sampler/live/pause",
      "sampler/live/lookup"}},
    {"sampler/live", {"report", "sampler/model", "sampler/os", "sampler/live/"}},
    {"sampler/watch",
     {"report", "report/waits", "report/recording", "report/profile", "report/time", "report/wording", "sampler/model",
      "sampler/os"}},
    {"sampler/cli", {"unwind/elf", "report", "report/", "sampler/"}},
};

// The lines of every source file, by its path in the source tree.
std::map<fs::path, std::vector<std::string>> product_sources() {
  std::map<fs::path, std::vector<std::string>> sources;
  for (const std::string library : {"unwind", "report", "sampler"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source_path(library))) {
      const fs::path file = library / entry.path().lexically_relative(source_path(library));
      if (file.extension() != ".h" && file.extension() != ".cpp") continue;
      std::ifstream text(entry.path());
      for (std::string line; std::getline(text, line);) sources[file].push_back(line);
    }
  }
  return sources;
}

TEST(Layers, AFolderIncludesOnlyWhatItMay) {
  const auto layer_of = [](const fs::path& file) {
    const auto own = std::ranges::find(kLayers, file.parent_path().string(), &Layer::folder);
    return own != kLayers.end()
               ? own
               : std::ranges::find(kLayers, file.parent_path().parent_path().string() + "/", &Layer::folder);
  };
  int includes = 0;
  for (const auto& [file, lines] : product_sources()) {
    const auto layer = layer_of(file);
    ASSERT_NE(layer, kLayers.end()) << file;
    for (const std::string& line : lines) {
      if (!line.starts_with("#include \"")) continue;
      const fs::path included = line.substr(10, line.rfind('"') - 10);
      const std::string folder = included.parent_path();
      const auto allows = [&](const std::string& name) {
        return name.ends_with('/') ? folder.starts_with(name) : folder == name;
      };
      ++includes;
      EXPECT_TRUE(folder == file.parent_path() || std::ranges::any_of(layer->may_include, allows))
          << file << " includes " << included;
      const bool is_interface = file.parent_path().parent_path() == folder;
      EXPECT_TRUE(layer_of(included) <= layer || is_interface) << file << " includes " << included;
    }
  }
  EXPECT_GT(includes, 100);
}

// The files whose code, without its comments, matches.
std::set<std::string> files_that_mention(const std::string& pattern) {
  // std::regex would take a hundred times as long.
  write_text("pattern", "^((?!//).)*?(" + pattern + ")");
  const std::vector<std::string> paths = report::split_lines(shell(
      fmt::format("cd {} && {{ grep -rlPf {} --include=*.cpp --include=*.h sampler unwind report || test $? = 1; }}",
                  source_path(""), (scratch() / "pattern").string())));
  return {paths.begin(), paths.end()};
}

TEST(Layers, OnlyTheLiveSourceKnowsOfProcAndPtrace) {
  using testing::AnyOf;
  using testing::StartsWith;
  const std::set<std::string> users = files_that_mention(R"(proc_path\(|/proc/\{|ptrace\(PTRACE|process_vm_readv)");
  EXPECT_GT(users.size(), 5U);
  EXPECT_THAT(users, testing::Each(AnyOf(StartsWith("sampler/live/"), StartsWith("sampler/os/"))));
  EXPECT_THAT(files_that_mention(R"(ptrace\(PTRACE)"),
              testing::ElementsAre("sampler/live/pause/aarch64_host.cpp", "sampler/live/pause/ptrace_tracer.cpp",
                                   "sampler/live/pause/x86_host.cpp"));
}

// unwind/ reads Go's table of functions as it reads DWARF, and the format has a key with the name "goroutines".
TEST(Layers, ARuntimeIsNamedOnlyInItsFoldersAndTheRegistries) {
  std::string names = R"(python|asyncio|\bGIL\b|[Gg]oroutine|jvm|jstack|libnode|v8::|runtimes/[a-z_]+/)";
  for (const report::RuntimeFacts* runtime : report::known_runtimes())
    names += fmt::format(R"(|\b{0}\b|\b{1}::|\b{1}_facts|(is|has)_{1}\b)", runtime->language, runtime->name);
  std::set<std::string> files = files_that_mention(names);
  const auto is_at_home = [](const std::string& file) {
    return file.starts_with("unwind/") ||
           std::regex_match(file, std::regex("(sampler|report)/runtimes/(.*/.*|registry.cpp)"));
  };
  EXPECT_GT(std::erase_if(files, is_at_home), 40U);
  // The last two know the shells, for how those take secrets.
  EXPECT_THAT(files, testing::ElementsAre("report/recording/record_loader.cpp", "report/recording/writer.cpp",
                                          "report/secrets/command_line.cpp", "report/secrets/shell_lines.cpp"));
}

TEST(Layers, RulesHaveNoProseAndNoThresholdsOfTheirOwn) {
  const auto is_in_rules = testing::StartsWith("report/findings/rules/");
  EXPECT_THAT(files_that_mention("fmt::"), Not(testing::Contains(testing::StartsWith("report/findings/"))));
  EXPECT_THAT(files_that_mention(R"(\b0\.[0-9]|[0-9]ms\b)"), Not(testing::Contains(is_in_rules)));
  EXPECT_THAT(files_that_mention("threshold::"), testing::Contains(is_in_rules));
}

TEST(Layers, AnInstructionSetIsNamedOnlyWhereItBelongs) {
  std::set<std::string> files = files_that_mention("kAmd64|kI386|x86|X86|user_regs|[Aa]arch64");
  EXPECT_GT(std::erase_if(files, [](const std::string& file) { return file.starts_with("unwind/arch/"); }), 5U);
  EXPECT_THAT(files, testing::ElementsAre("sampler/live/pause/aarch64_host.cpp", "sampler/live/pause/x86_host.cpp",
                                          "sampler/resolve/control_blocks.cpp"));
}

}  // namespace
}  // namespace pausestack::test
