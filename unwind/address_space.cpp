#include "unwind/address_space.h"

#include <elf.h>

#include <algorithm>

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

std::optional<uint64_t> load_bias(const ElfFile& file, uint64_t start, uint64_t offset) {
  constexpr uint64_t kPageSize = 4096;
  // lld lets segments share a page of the file, so only the executable ones may be asked, and the last one wins.
  std::optional<uint64_t> bias;
  for (const Segment& segment : file.segments()) {
    if (segment.type == PT_LOAD && segment.executable && (segment.offset & -kPageSize) <= offset &&
        offset < segment.offset + segment.file_size) {
      bias = start - (segment.address - segment.offset + offset);
    }
  }
  return bias;
}

}  // namespace pausestack::unwind
