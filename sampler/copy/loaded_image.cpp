#include "sampler/copy/loaded_image.h"

#include <elf.h>

#include <algorithm>

namespace pausestack::sampler {
namespace {

constexpr uint64_t kMaxImageSize = 1 << 30;

// The loader leaves the gaps between a file's segments inaccessible.
bool is_gap(const Mapping& mapping) { return mapping.inode == 0 && !mapping.readable; }

uint64_t end_in_file(const Mapping& mapping) { return mapping.offset + (mapping.end - mapping.start); }

template <typename Header>
void forget_sections(std::span<uint8_t> image) {
  std::optional<Header> header = unwind::load<Header>(image);
  if (!header) return;
  header->e_shoff = 0;
  header->e_shnum = 0;
  header->e_shstrndx = 0;
  std::memcpy(image.data(), &*header, sizeof(Header));
}

// The section headers lie beyond what is loaded.
void forget_sections(std::span<uint8_t> image) {
  const bool is_64_bit = unwind::load<uint8_t>(image, EI_CLASS) == ELFCLASS64;
  is_64_bit ? forget_sections<Elf64_Ehdr>(image) : forget_sections<Elf32_Ehdr>(image);
}

}  // namespace

// A small file from lld has several mappings at offset 0, side by side.
std::span<const Mapping> load_of(const std::vector<Mapping>& mappings, const Mapping& mapping) {
  if (mapping.inode == 0) return {&mapping, 1};
  const Mapping* first = &mapping;
  for (const Mapping* at = first;
       first->offset != 0 && at != mappings.data() && mapping.start - at->start < kMaxImageSize;) {
    --at;
    if (at->is_same_file(mapping)) first = at;
  }
  const Mapping* const end = mappings.data() + mappings.size();
  const Mapping* last = &mapping + 1;
  while (last != end && (is_gap(*last) || (last->is_same_file(mapping) && last->offset != 0))) ++last;
  return {first, last};
}

std::unique_ptr<unwind::ElfFile> copy_loaded_image(const unwind::Memory& memory, std::span<const Mapping> load) {
  const Mapping& first = load.front();
  const auto is_part = [&](const Mapping& part) {
    return part.readable && (&part == &first || part.is_same_file(first));
  };
  uint64_t size = 0;
  for (const Mapping& part : load) {
    if (!is_part(part)) continue;
    if (part.offset > kMaxImageSize || part.end - part.start > kMaxImageSize - part.offset) return nullptr;
    size = std::max(size, end_in_file(part));
  }
  unwind::Buffer image(size);
  const std::span<uint8_t> bytes = image.writable();
  std::ranges::fill(bytes, 0);
  uint64_t filled = 0;
  for (const Mapping& part : load) {
    if (!is_part(part)) continue;
    // Where two mappings share a page of the file the later one may have been written to, so the earlier one wins.
    const uint64_t from = part.writable ? std::clamp(filled, part.offset, end_in_file(part)) : part.offset;
    static_cast<void>(memory.read(part.start + (from - part.offset), bytes.subspan(from, end_in_file(part) - from)));
    filled = end_in_file(part);
  }
  if (first.path != kVdsoPath) forget_sections(bytes);
  return unwind::ElfFile::from_memory(std::move(image), first.start);
}

std::unique_ptr<unwind::ElfFile> parse_header_page(unwind::Bytes page) {
  unwind::Buffer copy = unwind::Buffer::copy_of(page);
  forget_sections(copy.writable());
  return unwind::ElfFile::from_memory(std::move(copy));
}

}  // namespace pausestack::sampler
