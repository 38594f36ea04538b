// Real input with seeded damage, for every parser that scripts/fuzz covers at length.
#include "tests/fuzz/parsers.h"

#include <fmt/format.h>

#include <random>

#include "tests/support/product.h"
#include "tests/support/programs.h"

namespace pausestack::test {
namespace {

class Parsers : public testing::TestWithParam<parsers::Parser> {};

// Of a Go program, only the table is worth damaging.
std::string_view part_to_damage(const std::string& input) {
  const auto file = unwind::ElfFile::from_memory(
      unwind::Buffer::copy_of({reinterpret_cast<const uint8_t*>(input.data()), input.size()}));
  if (!file) return input;
  const unwind::Bytes table = file->section(".gopclntab")->bytes;
  return std::string_view(input).substr(table.data() - file->image().data(), table.size());
}

TEST_P(Parsers, KeepTheirPropertiesUnderDamage) {
  if (GetParam().name == std::string_view("go_table")) require_program("go");
  shell(fmt::format("{} {}", source_path("tests/fuzz/seeds"), GetParam().name));
  for (const auto& seed : std::filesystem::directory_iterator(scratch() / GetParam().name)) {
    const std::string whole = read_text(seed.path());
    const std::string_view part = part_to_damage(whole);
    std::mt19937 random(whole.size());
    ASSERT_FALSE(part.empty()) << seed.path();
    for (int round = 0; round < 300; ++round) {
      std::string input = whole;
      for (size_t changes = 1 + part.size() / 100 + random() % 4; changes > 0; --changes)
        input[part.data() - whole.data() + random() % part.size()] = static_cast<char>(random() >> (random() % 32));
      if (round % 8 == 0) input.resize(random() % input.size());
      ASSERT_NO_THROW(GetParam().feed({reinterpret_cast<const uint8_t*>(input.data()), input.size()}))
          << seed.path() << ", round " << round;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Parsers, testing::ValuesIn(parsers::kAll),
                         [](const auto& row) { return row.param.name; });

}  // namespace
}  // namespace pausestack::test
