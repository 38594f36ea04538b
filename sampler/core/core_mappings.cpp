#include "sampler/core/core_mappings.h"

#include <algorithm>

#include "sampler/copy/loaded_image.h"

namespace pausestack::sampler {
namespace {

void take_access(const CoreSegment& segment, Mapping& mapping) {
  mapping.readable = segment.readable;
  mapping.writable = segment.writable;
  mapping.executable = segment.executable;
}

}  // namespace

std::vector<Mapping> core_mappings(const CoreFile& core, const CoreNotes& notes, const CoreMemory& memory) {
  std::vector<Mapping> files = notes.files.value_or(std::vector<Mapping>());
  for (Mapping& file : files) {
    const CoreSegment* segment = memory.segment_at(file.start);
    take_access(segment != nullptr ? *segment : CoreSegment{.readable = true}, file);
  }
  std::vector<Mapping> others;
  for (const CoreSegment& segment : core.memory()) {
    Mapping mapping{.start = segment.address, .end = segment.address + segment.size};
    const Mapping* file = mapping_from(files, mapping.start);
    if (file != nullptr && file->start < mapping.end) continue;
    take_access(segment, mapping);
    if (notes.started_as - segment.address < segment.size) mapping.path = "[stack]";
    if (notes.vdso == segment.address) mapping.path = kVdsoPath;
    others.push_back(std::move(mapping));
  }
  std::vector<Mapping> all;
  std::ranges::merge(files, others, std::back_inserter(all), {}, &Mapping::start, &Mapping::start);
  return all;
}

}  // namespace pausestack::sampler
