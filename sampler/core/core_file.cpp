#include "sampler/core/core_file.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "unwind/arch/architectures.h"

namespace pausestack::sampler {

void check_core_start(unwind::Bytes start, const std::string& name) {
  const auto refuse = [&](std::string_view why) {
    throw NotACoreFile(fmt::format("{} is not a core file: {}", name, why));
  };
  const std::string_view text = unwind::as_text(start);
  if (text.empty()) refuse("it is empty. A limit of 0 (`ulimit -c`) or a full disk leaves it so");
  if (text.starts_with("ProblemType:"))
    refuse("it is a report of Apport's. `apport-unpack` takes the core file out of it");
  if (text.starts_with("{\"format\""))
    refuse(fmt::format("it is a recording. Read it with `pausestack report {}`", name));
  if (!text.starts_with(ELFMAG))
    refuse("it is no ELF file. Make one with `gcore PID`, or get one with `coredumpctl dump`");
  const uint16_t type = unwind::load<uint16_t>(start, offsetof(Elf64_Ehdr, e_type)).value_or(ET_NONE);
  if (type == ET_EXEC || type == ET_DYN)
    refuse("it is a program or a library. Name the core file, and the program with --exe");
}

CoreFile::CoreFile(FileDescriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {
  struct stat status {};
  fstat(file_.get(), &status);
  size_ = status.st_size;
  const unwind::Buffer start = read_at(0, kCoreStartSize);
  check_core_start(start.bytes(), name_);
  const bool is_64_bit = unwind::load<uint8_t>(start.bytes(), EI_CLASS) == ELFCLASS64;
  is_64_bit ? read_headers<Elf64_Ehdr, Elf64_Phdr>() : read_headers<Elf32_Ehdr, Elf32_Phdr>();

  std::ranges::stable_sort(memory_, {}, &CoreSegment::address);
  const auto overlaps = [](const CoreSegment& first, const CoreSegment& next) {
    return next.address - first.address < first.size;
  };
  if (std::ranges::adjacent_find(memory_, overlaps) != memory_.end()) reject("two of its segments overlap");
}

template <typename Header, typename ProgramHeader>
void CoreFile::read_headers() {
  const std::string too_short = fmt::format(
      "{} is truncated: it ends after {} bytes, inside its headers, so it shows no thread. Check `ulimit -c` and the "
      "free space",
      name_, size_);
  const std::optional<Header> header = unwind::load<Header>(read_at(0, sizeof(Header)).bytes());
  if (!header) throw std::runtime_error(too_short);
  architecture_ = unwind::find_architecture(header->e_machine, sizeof header->e_entry);
  if (architecture_ == nullptr || header->e_ident[EI_DATA] != ELFDATA2LSB) {
    throw std::runtime_error(
        fmt::format("{} is for an instruction set that pausestack cannot read (ELF machine {}). Try gdb-multiarch",
                    name_, header->e_machine));
  }
  if (header->e_type != ET_CORE) throw NotACoreFile(name_ + " is not a core file: it is an ELF file of another type");
  if (header->e_phentsize != sizeof(ProgramHeader) || header->e_phoff > kMaxCoreSize) reject("its header is wrong");

  // A count of 65,535 or more is kept at the file's very end, which may be missing. The table ends where the data
  // starts.
  const bool is_counted = header->e_phnum != PN_XNUM;
  uint64_t end = is_counted ? header->e_phoff + header->e_phnum * sizeof(ProgramHeader) : UINT64_MAX;
  for (uint64_t at = header->e_phoff, count = 0; at + sizeof(ProgramHeader) <= end;
       at += sizeof(ProgramHeader), ++count) {
    if (count == kMaxCoreMappings) reject(fmt::format("it has more than {} segments", kMaxCoreMappings));
    const auto entry = unwind::load<ProgramHeader>(read_at(at, sizeof(ProgramHeader)).bytes());
    if (!entry) throw std::runtime_error(too_short);
    if (!is_counted && entry->p_filesz > 0) end = std::min<uint64_t>(end, entry->p_offset);
    add_segment(entry->p_type,
                {entry->p_vaddr, entry->p_memsz, entry->p_offset, entry->p_filesz, (entry->p_flags & PF_R) != 0,
                 (entry->p_flags & PF_W) != 0, (entry->p_flags & PF_X) != 0});
  }
}

void CoreFile::add_segment(uint32_t type, const CoreSegment& segment) {
  if (type != PT_LOAD && type != PT_NOTE) return;
  if (segment.offset > kMaxCoreSize || segment.saved > kMaxCoreSize - segment.offset)
    reject(fmt::format("it claims to be larger than {} TiB", kMaxCoreSize >> 40));
  if (segment.saved > 0) full_size_ = std::max(full_size_, segment.offset + segment.saved);
  if (type == PT_NOTE) return notes_.push_back(segment);
  if (segment.saved > segment.size || segment.address + segment.size < segment.address)
    reject("a segment's size is wrong");
  if (segment.size > 0) memory_.push_back(segment);
}

size_t CoreFile::read_at(uint64_t offset, std::span<uint8_t> out) const {
  if (offset >= size_) return 0;
  return std::max<ssize_t>(pread(file_.get(), out.data(), out.size(), static_cast<off_t>(offset)), 0);
}

unwind::Buffer CoreFile::read_at(uint64_t offset, size_t size) const {
  unwind::Buffer buffer(std::min<uint64_t>(size, size_));
  buffer.shrink(read_at(offset, buffer.writable()));
  return buffer;
}

void CoreFile::reject(std::string_view why) const {
  throw std::runtime_error(
      fmt::format("{} is damaged: {}. If it is a copy, copy it again, as a binary file", name_, why));
}

}  // namespace pausestack::sampler
