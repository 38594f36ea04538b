// A libFuzzer target for the parser that $PARSER names. scripts/fuzz builds and runs it.
#include "tests/fuzz/parsers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using pausestack::test::parsers::kAll;
  static const std::string_view kName = getenv("PARSER") != nullptr ? getenv("PARSER") : "";
  const auto* const parser = std::ranges::find_if(kAll, [](const auto& known) { return known.name == kName; });
  if (parser == kAll.end()) std::abort();
  parser->feed({data, size});
  return 0;
}
