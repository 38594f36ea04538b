#include "sampler/runtimes/python/layout.h"

#include <algorithm>
#include <array>
#include <bit>

namespace pausestack::sampler::python {
namespace {

struct KnownLayout {
  Version version;
  Layout offsets;
  Layout slots;  // Where the offset table has each.
};

using LayoutFields = std::array<Layout::Field, sizeof(Layout) / sizeof(Layout::Field)>;

constexpr KnownLayout kKnownLayouts[] = {
#include "sampler/runtimes/python/layouts.inc"
};

}  // namespace

std::optional<Layout> find_layout(Version version, unwind::Bytes runtime) {
  constexpr uint64_t kFarthestField = 1 << 20;
  const KnownLayout* known = std::ranges::find(kKnownLayouts, version, &KnownLayout::version);
  if (known == std::end(kKnownLayouts)) return std::nullopt;
  const auto slots = std::bit_cast<LayoutFields>(known->slots);
  auto fields = std::bit_cast<LayoutFields>(known->offsets);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!slots.at(i).exists()) continue;
    const uint64_t offset = unwind::load<uint64_t>(runtime, slots.at(i)).value_or(UINT64_MAX);
    if (offset > kFarthestField) return std::nullopt;
    fields.at(i) = static_cast<int>(offset);
  }
  return std::bit_cast<Layout>(fields);
}

}  // namespace pausestack::sampler::python
