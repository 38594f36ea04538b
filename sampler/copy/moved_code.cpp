#include "sampler/copy/moved_code.h"

#include <elf.h>

#include <algorithm>

namespace pausestack::sampler {
namespace {

// The nearest mapping of another file on either side. Gaps, and other parts that were moved, may lie between.
std::vector<const Mapping*> file_neighbours(const std::vector<Mapping>& mappings, const Mapping& mapping) {
  constexpr ptrdiff_t kFarthest = 4;
  std::vector<const Mapping*> neighbours;
  const ptrdiff_t index = &mapping - mappings.data();
  for (const ptrdiff_t step : {-1, 1}) {
    for (ptrdiff_t at = index + step; at >= 0 && at < std::ssize(mappings) && std::abs(at - index) <= kFarthest;
         at += step) {
      if (mappings[at].inode == 0 || mappings[at].is_same_file(mapping)) continue;
      neighbours.push_back(&mappings[at]);
      break;
    }
  }
  return neighbours;
}

bool maps_part_of(const unwind::Segment& segment, uint64_t offset) {
  return segment.type == PT_LOAD && (segment.offset & -kSmallestPage) <= offset &&
         offset < segment.offset + segment.file_size;
}

// At its start, in its middle and at its end. A breakpoint may have changed one of those.
bool has_bytes_of(const unwind::ElfFile& file, uint64_t bias, uint64_t start, uint64_t end,
                  const unwind::Memory& memory) {
  const uint64_t size = std::min<uint64_t>(end - start, 256);
  return 2 <=
         std::ranges::count_if(std::array{start, start + (end - start - size) / 2, end - size}, [&](uint64_t address) {
           const unwind::Bytes wanted = unwind::slice(file.bytes_at(address - bias), 0, size);
           return wanted.size() == size && std::ranges::equal(wanted, memory.read_buffer(address, size).bytes());
         });
}

std::optional<uint64_t> offset_in_file(const unwind::ElfFile& file, uint64_t bias, const Mapping& mapping,
                                       const unwind::Memory& memory) {
  for (const unwind::Segment& segment : file.segments()) {
    const uint64_t offset = mapping.start - bias - (segment.address - segment.offset);
    if (!segment.executable || !maps_part_of(segment, offset)) continue;
    const uint64_t start = std::max(mapping.start, bias + segment.address);
    const uint64_t end = std::min(mapping.end, bias + segment.address + segment.file_size);
    if (start < end && has_bytes_of(file, bias, start, end, memory)) return offset;
  }
  return std::nullopt;
}

}  // namespace

std::optional<CodeMapping> find_moved_code(const std::vector<Mapping>& mappings, const Mapping& mapping,
                                           const unwind::Memory& memory, const BinaryOf& binary_of) {
  for (const Mapping* neighbour : file_neighbours(mappings, mapping)) {
    const std::shared_ptr<const unwind::ElfFile> file = binary_of(*neighbour);
    if (!file) continue;
    // Two segments can share a page of the file, so each is tried.
    for (const unwind::Segment& segment : file->segments()) {
      if (!maps_part_of(segment, neighbour->offset)) continue;
      const uint64_t bias = neighbour->start - (segment.address - segment.offset + neighbour->offset);
      if (const std::optional<uint64_t> offset = offset_in_file(*file, bias, mapping, memory))
        return CodeMapping{mapping.start, mapping.end, *offset, neighbour->path, file};
    }
  }
  return std::nullopt;
}

}  // namespace pausestack::sampler
