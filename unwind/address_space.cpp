#include "unwind/address_space.h"

#include <elf.h>

#include <algorithm>
#include <bit>

namespace pausestack::unwind {

const CodeRegion* AddressSpace::find(uint64_t address) const {
  const auto found = std::ranges::upper_bound(regions_, address, {}, &CodeRegion::end);
  return found != regions_.end() && address >= found->start ? &*found : nullptr;
}

const CodeRegion* AddressSpace::find_owner(uint64_t address) const {
  for (const CodeRegion& region : regions_) {
    if (!region.module) continue;
    for (const Segment& segment : region.module->file().segments()) {
      if (segment.type == PT_LOAD && address - region.bias - segment.address < segment.memory_size) return &region;
    }
  }
  return nullptr;
}

// The kernel chooses how many bits an address has, and maps the vdso near the top.
uint64_t AddressSpace::without_signature(uint64_t address) const {
  if (!architecture_.link_register || regions_.empty()) return address;
  return address & (UINT64_MAX >> std::countl_zero((regions_.back().end - 1) | 1U));
}

std::optional<uint64_t> load_bias(const ElfFile& file, uint64_t start, uint64_t offset) {
  std::optional<uint64_t> bias;
  for (const uint64_t page_size : {4U << 10U, 64U << 10U}) {
    // lld lets segments share a page of the file, so only the executable ones may be asked, and the last one wins.
    for (const Segment& segment : file.segments()) {
      if (segment.type == PT_LOAD && segment.executable && (segment.offset & -page_size) <= offset &&
          offset < segment.offset + segment.file_size) {
        bias = start - (segment.address - segment.offset + offset);
      }
    }
    if (bias) break;
  }
  return bias;
}

}  // namespace pausestack::unwind
