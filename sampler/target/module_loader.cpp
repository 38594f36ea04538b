#include "sampler/target/module_loader.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "sampler/os/process_memory.h"

namespace pausestack::sampler {
namespace {

using unwind::ElfFile;

constexpr size_t kHeaderSize = 1024;  // The program headers and the build id, and no code that a debugger may patch.
constexpr uint64_t kMaxImageSize = 1 << 30;

// The mappings of one load of a file: from the one with its header to the next header. A small file from lld has
// several mappings at offset 0, side by side.
std::span<const Mapping> load_of(const std::vector<Mapping>& mappings, const Mapping& mapping) {
  const Mapping* const end = mappings.data() + mappings.size();
  const auto belongs = [&](const Mapping& other) {
    return other.is_same_file(mapping) || (other.inode == 0 && !other.readable);
  };
  const Mapping* first = &mapping;
  for (const Mapping* at = first;
       first->offset != 0 && at != mappings.data() && mapping.start - at->start < kMaxImageSize;) {
    if ((--at)->is_same_file(mapping)) first = at;
  }
  const Mapping* last = &mapping + 1;
  while (last != end && belongs(*last) && (last->inode == 0 || last->offset != 0)) ++last;
  return {first, last};
}

std::unique_ptr<ElfFile> open_if_same(FileDescriptor fd, const Mapping& mapping, std::string_view header) {
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) return nullptr;
  std::unique_ptr<ElfFile> file = ElfFile::open(std::move(fd));
  if (!file || !unwind::as_text(file->image()).starts_with(header.substr(0, file->image().size()))) return nullptr;
  // Some file systems show another inode in maps than to stat. Then only a build id in the header settles it.
  const bool has_same_id =
      !file->build_id().empty() &&
      unwind::to_hex({reinterpret_cast<const uint8_t*>(header.data()), header.size()}).find(file->build_id()) !=
          std::string::npos;
  return status.st_ino == mapping.inode || has_same_id ? std::move(file) : nullptr;
}

// The memory map shows a newline as \012, and cannot tell a deleted file from one that is named so.
std::vector<std::string> readings_of(const std::string& path) {
  std::vector<std::string> paths = {path, path + " (deleted)"};
  std::string unescaped = path;
  for (size_t at = 0; (at = unescaped.find("\\012", at)) != std::string::npos;) unescaped.erase(at, 3)[at] = '\n';
  if (unescaped != path) paths.push_back(unescaped);
  return paths;
}

std::unique_ptr<ElfFile> open_file(const ModuleLoader::Owner& owner, const Mapping& mapping, std::string_view header) {
  // map_files leads to the very file, but is open only to root.
  std::vector<std::string> paths = {
      proc_path(owner.tid, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end))};
  for (const std::string& path : readings_of(mapping.path))
    paths.insert(paths.end(), {proc_path(owner.tid, "root") + path, path});
  paths.push_back(proc_path(owner.tid, "exe"));
  for (const std::string& path : paths) {
    if (auto file = open_if_same(unwind::open_regular_file(path), mapping, header)) return file;
  }
  return nullptr;
}

// What is loaded has the call frame information, the dynamic symbols and the build id, but no sections.
std::unique_ptr<ElfFile> copy_from_memory(const unwind::Memory& memory, std::span<const Mapping> load,
                                          const Mapping& code) {
  uint64_t size = 0;
  for (const Mapping& part : load) size = std::max(size, part.readable ? part.offset + (part.end - part.start) : 0);
  if (size > kMaxImageSize || size < kHeaderSize) return nullptr;
  unwind::Buffer image(size);
  const std::span<uint8_t> bytes = image.writable();
  std::ranges::fill(bytes, 0);
  for (const Mapping& part : load) {
    if (!part.readable || (part.inode == 0 && &part != &code)) continue;
    // Where two mappings share a page of the file the later one may have been written to, so the earlier one wins.
    const auto earlier = &part == load.data() ? 0 : (&part - 1)->offset + ((&part - 1)->end - (&part - 1)->start);
    const uint64_t skip = part.writable && (&part - 1)->readable
                              ? std::min(std::max(earlier, part.offset) - part.offset, part.end - part.start)
                              : 0;
    static_cast<void>(memory.read(part.start + skip, bytes.subspan(part.offset + skip, part.end - part.start - skip)));
  }
  if (code.inode != 0) {
    const bool is_64_bit = bytes[EI_CLASS] == ELFCLASS64;
    std::ranges::fill(
        bytes.subspan(is_64_bit ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff), is_64_bit ? 8 : 4), 0);
    std::ranges::fill(bytes.subspan(is_64_bit ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum), 4), 0);
  }
  return ElfFile::from_memory(std::move(image), load.front().start);
}

}  // namespace

unwind::CodeRegion ModuleLoader::load(const Owner& owner, const Mapping& mapping) {
  unwind::CodeRegion region{mapping.start, mapping.end};
  const bool is_vdso = mapping.path == "[vdso]";
  if (mapping.inode == 0 && !is_vdso) return region;
  const std::span<const Mapping> load = is_vdso ? std::span(&mapping, 1) : load_of(owner.mappings, mapping);
  const ThreadMemory memory(owner.tid);
  const unwind::Buffer page = memory.read_buffer(load.front().start, load.front().offset == 0 ? kHeaderSize : 0);
  const std::string header(unwind::as_text(page.bytes()));
  // Some JIT compilers keep their code in a file.
  if (!header.empty() && !header.starts_with(ELFMAG)) return region;

  region.path = mapping.path;
  std::shared_ptr<unwind::Module>& module = modules_[{mapping.device, mapping.inode, header}];
  if (!module) {
    std::unique_ptr<ElfFile> file = is_vdso ? nullptr : open_file(owner, mapping, header);
    if (!file && !header.empty()) file = copy_from_memory(memory, load, mapping);
    if (file)
      module =
          std::make_shared<unwind::Module>(std::move(file), unwind::ModuleOrigin{mapping.path, owner.root}, search_);
  }
  if (const auto bias = module ? unwind::load_bias(module->file(), mapping.start, mapping.offset) : std::nullopt) {
    region.module = module;
    region.bias = *bias;
  }
  return region;
}

}  // namespace pausestack::sampler
