#include "sampler/os/kernel_symbols.h"

#include <algorithm>

#include "sampler/os/fields.h"

namespace pausestack::sampler {

KernelSymbols::KernelSymbols(std::string_view text) {
  for_each_line(text, [this](std::string_view line) {
    Fields fields(line);
    const uint64_t address = fields.number(16);
    const bool is_code = fields.word().find_first_of("tTwW") == 0;
    std::string_view name = fields.word();
    // Each function may have padding before it, which has a symbol of its own.
    if (address == 0 || name.starts_with("__pfx_")) return;
    name = is_code && !name.ends_with("_etext") ? name.substr(0, name.find('.')) : "";
    entries_.push_back({address, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name.size())});
    names_ += name;
  });
  std::ranges::stable_sort(entries_, {}, &Entry::address);
}

std::string_view KernelSymbols::find(uint64_t address) const {
  // The file gives no sizes, and has no names for code that the kernel has generated.
  constexpr uint64_t kLargestFunction = 64 << 10;
  const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (next == entries_.begin()) return {};
  const Entry& entry = *std::prev(next);
  return address - entry.address < kLargestFunction ? std::string_view(names_).substr(entry.name, entry.size) : "";
}

}  // namespace pausestack::sampler
