#include "unwind/elf/dwarf_file.h"

#include <elfutils/libdw.h>
#include <sys/mman.h>

#include <algorithm>
#include <future>

#include "unwind/arch/architectures.h"
#include "unwind/elf/decompress.h"

namespace pausestack::unwind {
namespace {

constexpr uint64_t kWorthAThread = 512 << 10;
constexpr uintptr_t kHugePage = 2 << 20;

struct ImagePart {
  std::string_view name;
  PackedSection contents;
  uint64_t offset = 0;
};

std::vector<std::string_view> sections_for(DwarfFile::Job job) {
  if (job == DwarfFile::Job::kFrames) return {".debug_frame"};
  std::vector<std::string_view> names = {".debug_info",        ".debug_abbrev", ".debug_line",
                                         ".debug_line_str",    ".debug_str",    ".debug_addr",
                                         ".debug_str_offsets", ".debug_ranges", ".debug_rnglists"};
  if (job == DwarfFile::Job::kValues) names.insert(names.end(), {".debug_loc", ".debug_loclists", ".debug_types"});
  return names;
}

// Faulting in a large image 4 KiB at a time costs as much as expanding it.
void prefer_huge_pages(std::span<uint8_t> bytes) {
  const size_t skip = -reinterpret_cast<uintptr_t>(bytes.data()) % kHugePage;
  if (bytes.size() >= skip + kHugePage) madvise(&bytes[skip], (bytes.size() - skip) & -kHugePage, MADV_HUGEPAGE);
}

bool expand_parts(const std::vector<ImagePart>& parts, std::span<uint8_t> image) {
  std::vector<std::future<bool>> results;
  for (const ImagePart& part : parts) {
    const bool elsewhere = part.contents.size >= kWorthAThread && &part != &parts.front();
    results.push_back(std::async(elsewhere ? std::launch::async : std::launch::deferred, expand_section, part.contents,
                                 image.subspan(part.offset, part.contents.size)));
  }
  return std::ranges::all_of(results, [](std::future<bool>& result) { return result.get(); });
}

// The image is: file header, section headers, section names, contents.
template <typename FileHeader, typename SectionHeader>
std::unique_ptr<ElfFile> build_image(std::vector<ImagePart> parts, const Architecture& architecture) {
  using Offset = decltype(SectionHeader::sh_offset);
  std::vector<SectionHeader> headers(parts.size() + 2);
  const uint64_t names_offset = sizeof(FileHeader) + headers.size() * sizeof(SectionHeader);
  std::string names(1, '\0');
  for (size_t i = 0; i < parts.size(); ++i) {
    headers[i + 2].sh_name = static_cast<uint32_t>(names.size());
    names.append(parts[i].name).push_back('\0');
  }
  headers[1].sh_type = SHT_STRTAB;
  headers[1].sh_offset = static_cast<Offset>(names_offset);
  headers[1].sh_size = static_cast<Offset>(names.size());
  uint64_t size = names_offset + names.size();
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i].offset = (size + 7) & ~7ULL;
    size = parts[i].offset + parts[i].contents.size;
    headers[i + 2].sh_type = SHT_PROGBITS;
    headers[i + 2].sh_offset = static_cast<Offset>(parts[i].offset);
    headers[i + 2].sh_size = static_cast<Offset>(parts[i].contents.size);
  }

  FileHeader file{};
  std::memcpy(file.e_ident, ELFMAG, SELFMAG);
  file.e_ident[EI_CLASS] = architecture.has_64_bit_words() ? ELFCLASS64 : ELFCLASS32;
  file.e_ident[EI_DATA] = ELFDATA2LSB;
  file.e_version = file.e_ident[EI_VERSION] = EV_CURRENT;
  file.e_type = ET_DYN;
  file.e_machine = architecture.elf_machine;
  file.e_shoff = file.e_ehsize = sizeof file;
  file.e_shentsize = sizeof(SectionHeader);
  file.e_shnum = static_cast<uint16_t>(headers.size());
  file.e_shstrndx = 1;

  // libdw trusts string sections to end in NUL, so the image does.
  Buffer image(size + 1);
  const std::span<uint8_t> out = image.writable();
  prefer_huge_pages(out);
  out.back() = 0;
  std::memcpy(out.data(), &file, sizeof file);
  std::memcpy(&out[sizeof file], headers.data(), headers.size() * sizeof(SectionHeader));
  std::ranges::copy(names, &out[names_offset]);
  return expand_parts(parts, out) ? ElfFile::from_memory(std::move(image)) : nullptr;
}

std::unique_ptr<DwarfFile> open_image(std::vector<ImagePart> parts, const Architecture& architecture) {
  auto image = architecture.has_64_bit_words() ? build_image<Elf64_Ehdr, Elf64_Shdr>(std::move(parts), architecture)
                                               : build_image<Elf32_Ehdr, Elf32_Shdr>(std::move(parts), architecture);
  Dwarf* dwarf = image ? dwarf_begin_elf(image->handle(), DWARF_C_READ, nullptr) : nullptr;
  return dwarf != nullptr ? std::make_unique<DwarfFile>(std::move(image), dwarf) : nullptr;
}

}  // namespace

std::unique_ptr<DwarfFile> DwarfFile::open(const ElfFile& file, Job job) {
  std::vector<ImagePart> parts;
  bool compressed = false;
  for (const std::string_view name : sections_for(job)) {
    const Section* section = file.section(name);
    if (section == nullptr) continue;
    const std::optional<PackedSection> contents = inspect_section(*section, file.architecture());
    if (!contents) return nullptr;
    compressed |= contents->format != PackedSection::Format::kPlain;
    parts.push_back({name, *contents});
  }
  if (parts.empty()) return nullptr;
  if (compressed || job == Job::kFrames) return open_image(std::move(parts), file.architecture());
  Dwarf* dwarf = dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr);
  return dwarf != nullptr ? std::make_unique<DwarfFile>(nullptr, dwarf) : nullptr;
}

uint64_t DwarfFile::expanded_size(const ElfFile& file, Job job) {
  uint64_t size = 0;
  bool compressed = false;
  for (const std::string_view name : sections_for(job)) {
    const Section* section = file.section(name);
    const auto contents = section != nullptr ? inspect_section(*section, file.architecture()) : std::nullopt;
    if (!contents) continue;
    size += contents->size;
    compressed |= contents->format != PackedSection::Format::kPlain;
  }
  return compressed ? size : 0;
}

std::unique_ptr<DwarfFile> DwarfFile::empty() {
  static constexpr std::array<uint8_t, 1> kNothing{};
  return open_image({{".debug_info", {PackedSection::Format::kPlain, kNothing, kNothing.size()}}}, host_architecture());
}

DwarfFile::~DwarfFile() { dwarf_end(dwarf_); }

}  // namespace pausestack::unwind
