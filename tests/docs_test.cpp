// The docs' commands work as they are printed, and their links lead somewhere.
#include <fmt/format.h>

#include "tests/support/product.h"

namespace pausestack::test {
namespace {

TEST(Docs, TheCommandsThatSampleAndReportRun) {
  // In this order each page finds the recordings that it needs.
  const std::string commands = shell(fmt::format(
      R"(cd '{}'; sed -n '/^```\(sh\|console\)/,/^```$/p' tutorial.md export.md hangs.md | sed 's/^\$ //' |
         grep -E '^(build/|pausestack |go tool |callgrind_annotate |sh -c )')",
      source_path("docs")));
  ASSERT_GT(std::ranges::count(commands, '\n'), 15) << commands;
  EXPECT_THAT(
      shell("ln -s " PAUSESTACK_BUILD_DIR " build; PATH=$PWD/build:$PATH:/usr/share/perl5/Devel/NYTProf\n" + commands),
      testing::AllOf(HasSubstr("is_listed"), HasSubstr("changed beyond chance"), HasSubstr("cum%"),
                     HasSubstr("bank (")));
  EXPECT_THAT(read_text("flame.svg"), HasSubstr("<title>count_words ("));
}

TEST(Docs, LinksLeadToFiles) {
  std::istringstream links(shell(
      fmt::format(R"x(cd '{}'; grep -oE '\]\([^)#]+' README.md docs/*.md | sed 's/[^/]*:](//')x", source_path(""))));
  int count = 0;
  for (std::string link; std::getline(links, link); ++count)
    EXPECT_TRUE(std::filesystem::exists(source_path(link))) << link;
  EXPECT_GT(count, 20);
}

}  // namespace
}  // namespace pausestack::test
