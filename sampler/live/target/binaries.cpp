#include "sampler/live/target/binaries.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "sampler/copy/loaded_image.h"
#include "sampler/copy/moved_code.h"
#include "sampler/os/proc_file.h"
#include "sampler/os/process_memory.h"

namespace pausestack::sampler {
namespace {

using unwind::ElfFile;

constexpr size_t kHeaderSize = 1024;  // The program headers and the build id, and no code that a debugger may patch.

std::unique_ptr<ElfFile> open_if_same(const FileDescriptor& fd, const Mapping& mapping, std::string_view header) {
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) return nullptr;
  std::unique_ptr<ElfFile> file = ElfFile::open(fd);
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
  for (size_t at = unescaped.find("\\012"); at != std::string::npos; at = unescaped.find("\\012", at))
    unescaped.replace(at, 4, "\n");
  if (unescaped != path) paths.push_back(unescaped);
  return paths;
}

std::unique_ptr<ElfFile> open_mapped_file(pid_t tid, const unwind::TargetFiles& files, const Mapping& mapping,
                                          std::string_view header) {
  // map_files leads to the very file, but is open only to root.
  for (const std::string& link : {fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end), std::string("exe")}) {
    if (auto file = open_if_same(unwind::open_regular_file(proc_path(tid, link)), mapping, header)) return file;
  }
  // The paths of a process in a chroot are shown from our root, and those of one in a container from its own.
  for (const std::string& path : readings_of(mapping.path)) {
    if (auto file = open_if_same(files.open(path), mapping, header)) return file;
    if (auto file = open_if_same(files.open_outside(path), mapping, header)) return file;
  }
  return nullptr;
}

}  // namespace

CodeMapping LiveBinaries::open(pid_t tid, const Program& program, const std::vector<Mapping>& mappings,
                               const Mapping& mapping) {
  CodeMapping code = open_binary(tid, program, mappings, mapping);
  if (code.file) return code;
  const auto binary_of = [&](const Mapping& part) { return open_binary(tid, program, mappings, part).file; };
  return find_moved_code(mappings, mapping, ThreadMemory(tid), binary_of).value_or(code);
}

CodeMapping LiveBinaries::open_binary(pid_t tid, const Program& program, const std::vector<Mapping>& mappings,
                                      const Mapping& mapping) {
  CodeMapping code{mapping.start, mapping.end, mapping.offset};
  const bool is_vdso = mapping.path == kVdsoPath;
  if (mapping.inode == 0 && !is_vdso) return code;
  const std::span<const Mapping> load = load_of(mappings, mapping);
  const ThreadMemory memory(tid);
  const unwind::Buffer page = memory.read_buffer(load.front().start, load.front().offset == 0 ? kHeaderSize : 0);
  const std::string header(unwind::as_text(page.bytes()));
  // Some JIT compilers keep their code in a file.
  if (!header.empty() && !header.starts_with(ELFMAG)) return code;

  if (files_.size() >= prune_at_) {
    std::erase_if(files_, [](const auto& entry) { return entry.second.use_count() <= 1; });
    prune_at_ = files_.size() + kPruneEvery;
  }
  std::shared_ptr<const ElfFile>& file = files_[{mapping.device, mapping.inode, header}];
  if (!file && !is_vdso) file = open_mapped_file(tid, program.files(), mapping, header);
  if (!file && !header.empty()) file = copy_loaded_image(memory, load);
  code.path = mapping.path;
  code.file = file;
  return code;
}

}  // namespace pausestack::sampler
