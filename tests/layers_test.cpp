// The folders depend on each other in one direction, as docs/architecture.md draws them.
#include <fstream>

#include "tests/support/product.h"

namespace pausestack::test {
namespace {

namespace fs = std::filesystem;

TEST(Layers, AFolderIncludesOnlyThoseBeforeIt) {
  const std::vector<std::string> order = {"unwind/base",    "unwind/elf",      "unwind/cfi",     "unwind",
                                          "unwind/walk",    "unwind/symbols",  "report",         "report/recording",
                                          "report/source",  "report/analysis", "report/views",   "report/export",
                                          "sampler/os",     "sampler/waits",   "sampler/target", "sampler/capture",
                                          "sampler/record", "sampler",         "sampler/cli"};
  const auto rank = [&](const fs::path& file) {
    return std::ranges::find(order, file.parent_path().string()) - order.begin();
  };
  int includes = 0;
  for (const std::string library : {"unwind", "report", "sampler"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source_path(library))) {
      const fs::path file = library / entry.path().lexically_relative(source_path(library));
      if (file.extension() != ".h" && file.extension() != ".cpp") continue;
      ASSERT_LT(rank(file), std::ssize(order)) << file;
      std::ifstream text(entry.path());
      for (std::string line; std::getline(text, line);) {
        if (!line.starts_with("#include \"")) continue;
        const std::string included = line.substr(10, line.rfind('"') - 10);
        ++includes;
        EXPECT_LE(rank(included), rank(file)) << file << " includes " << included;
        EXPECT_FALSE(library == "report" && included.starts_with("unwind/")) << file;
      }
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
}  // namespace pausestack::test
