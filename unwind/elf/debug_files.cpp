#include "unwind/elf/debug_files.h"

#include <fmt/format.h>
#include <libdeflate.h>
#include <unistd.h>

#include <filesystem>
#include <functional>

#include "unwind/elf/debuginfod.h"

namespace pausestack::unwind {
namespace {

using FilePath = std::filesystem::path;
using Matches = std::function<bool(const ElfFile&)>;

struct Wanted {
  std::string build_id;
  std::vector<FilePath> paths;  // Beside those that the build id gives.
  Matches matches;
};

std::vector<FilePath> debug_directories(const DebugSearch& search) {
  std::vector<FilePath> directories(search.directories.begin(), search.directories.end());
  directories.emplace_back("/usr/lib/debug");
  return directories;
}

// Those are our own user's word, and not the target's.
bool is_in_debug_directory(const FilePath& path, const DebugSearch& search) {
  return std::ranges::any_of(debug_directories(search), [&](const FilePath& directory) {
    const FilePath rest = path.lexically_normal().lexically_relative(directory.lexically_normal());
    return !rest.empty() && *rest.begin() != "..";
  });
}

FoundDebugFile find_first(Wanted wanted, const ModuleOrigin& origin, const DebugSearch& search) {
  FoundDebugFile found;
  const auto accept = [&](const FileDescriptor& fd, const std::string& path) {
    std::unique_ptr<ElfFile> file = ElfFile::open(fd);
    if (!file) return false;
    if (!wanted.matches(*file)) {
      found.problem = fmt::format("{} is from another build and was refused", path);
      return false;
    }
    // The binary itself can be among the candidates.
    if (file->section(".debug_info") == nullptr && file->section(".debug_str") == nullptr) return false;
    found = {std::move(file), path, {}};
    return true;
  };

  if (const std::string& id = wanted.build_id; id.size() > 2) {
    for (const FilePath& directory : debug_directories(search)) {
      wanted.paths.push_back(directory / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
    }
  }
  for (const FilePath& path : wanted.paths) {
    if (origin.files.root && accept(origin.files.open(path), path)) return found;
    const bool is_ours = is_in_debug_directory(path, search);
    const FileDescriptor fd = is_ours ? open_regular_file(path.lexically_normal()) : origin.files.open_outside(path);
    if (!fd && errno == EACCES && !origin.files.root && access(path.c_str(), R_OK) == 0) {
      found.problem =
          fmt::format("its user may not read {}; to use that, name its directory with --debug-dir", path.native());
    }
    if (accept(fd, path)) return found;
  }
  if (search.use_debuginfod && !wanted.build_id.empty()) {
    Download fetched = download(Artifact::kDebugFile, wanted.build_id, search.debuginfod_timeout);
    if (!accept(fetched.file, "debuginfod's file") && found.problem.empty()) found.problem = fetched.problem;
  }
  return found;
}

}  // namespace

FoundDebugFile find_debug_file(const ElfFile& binary, const ModuleOrigin& origin, const DebugSearch& search) {
  const FilePath directory = FilePath(origin.path).parent_path();
  const std::string name = FilePath(origin.path).filename();
  std::vector<std::string> names = {name + ".debug"};
  std::optional<uint32_t> checksum;
  if (const Section* link = binary.section(".gnu_debuglink")) {
    const std::string_view linked = string_at(link->bytes, 0);
    checksum = load<uint32_t>(link->bytes, (linked.size() + 4) & ~size_t{3});
    names.insert(names.begin(), FilePath(linked).filename());
  }

  Wanted wanted{binary.build_id(), {}, [&](const ElfFile& file) {
                  if (!binary.build_id().empty()) return file.build_id() == binary.build_id();
                  return checksum == libdeflate_crc32(0, file.image().data(), file.image().size());
                }};
  for (const std::string& file : names) {
    wanted.paths.insert(wanted.paths.end(), {directory / file, directory / ".debug" / file});
    for (const FilePath& top : debug_directories(search)) {
      wanted.paths.insert(wanted.paths.end(), {top / directory.relative_path() / file, top / file});
    }
  }
  for (const std::string& top : search.directories)
    wanted.paths.push_back(FilePath(top) / name);  // An unstripped copy.
  return find_first(std::move(wanted), origin, search);
}

FoundDebugFile find_supplement(const ElfFile& debug, const ModuleOrigin& origin, const DebugSearch& search) {
  const Section* link = debug.section(".gnu_debugaltlink");
  if (link == nullptr) return {};
  const FilePath linked = string_at(link->bytes, 0);
  const std::string id = to_hex(slice(link->bytes, linked.native().size() + 1, 64));
  Wanted wanted{id, {FilePath(origin.path).parent_path() / linked}, [&](const ElfFile& file) {
                  return !id.empty() && file.build_id() == id;
                }};
  for (const FilePath top : search.directories) {
    wanted.paths.insert(wanted.paths.end(),
                        {top / linked.lexically_relative("/usr/lib/debug"), top / linked.filename()});
  }
  FoundDebugFile found = find_first(std::move(wanted), origin, search);
  if (!found.file && found.problem.empty()) found.problem = fmt::format("its dwz file {} is missing", linked.native());
  return found;
}

}  // namespace pausestack::unwind
