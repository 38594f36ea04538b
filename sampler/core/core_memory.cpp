#include "sampler/core/core_memory.h"

#include <algorithm>

namespace pausestack::sampler {

void CoreMemory::add_binary(const Mapping& mapping, std::shared_ptr<const unwind::ElfFile> file) {
  backings_[mapping.end] = {mapping.start, mapping.offset, std::move(file)};
}

const CoreSegment* CoreMemory::segment_at(uint64_t address) const {
  const std::vector<CoreSegment>& segments = core_->memory();
  const auto after = std::ranges::upper_bound(segments, address, {}, &CoreSegment::address);
  if (after == segments.begin()) return nullptr;
  const CoreSegment& segment = *std::prev(after);
  return address - segment.address < segment.size ? &segment : nullptr;
}

bool CoreMemory::has_all_of(const Mapping& mapping) const {
  const CoreSegment* segment = segment_at(mapping.start);
  return segment != nullptr && mapping.end - segment->address <= segment->saved && !is_cut_off(mapping.end - 1);
}

bool CoreMemory::is_cut_off(uint64_t address) const {
  const CoreSegment* segment = segment_at(address);
  if (segment == nullptr) return false;
  const uint64_t within = address - segment->address;
  return within < segment->saved && segment->offset + within >= core_->size();
}

// A binary never stands in for what is cut off, which the process may have changed.
size_t CoreMemory::read_piece(uint64_t address, std::span<uint8_t> out) const {
  const CoreSegment* segment = segment_at(address);
  if (segment != nullptr && address - segment->address < segment->saved) {
    const uint64_t within = address - segment->address;
    return core_->read_at(segment->offset + within, out.first(std::min<uint64_t>(out.size(), segment->saved - within)));
  }
  const auto backing = backings_.upper_bound(address);
  if (backing == backings_.end() || address < backing->second.start || (segment != nullptr && segment->writable))
    return 0;
  const auto& [start, offset, file] = backing->second;
  const unwind::Bytes bytes = unwind::slice(file->image(), offset + (address - start),
                                            std::min<uint64_t>(out.size(), backing->first - address));
  std::ranges::copy(bytes, out.begin());
  return bytes.size();
}

size_t CoreMemory::read(uint64_t address, std::span<uint8_t> out) const {
  size_t filled = 0;
  while (filled < out.size()) {
    const size_t size = read_piece(address + filled, out.subspan(filled));
    if (size == 0) break;
    filled += size;
  }
  return filled;
}

}  // namespace pausestack::sampler
