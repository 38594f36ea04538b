#include "sampler/record/source_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace pausestack::sampler {
namespace {

constexpr off_t kMaxSourceSize = 16 << 20;

std::optional<std::string> apply_source_map(const std::string& path, const SourceMap& map) {
  for (const auto& [from, to] : map) {
    const std::filesystem::path rest = std::filesystem::path(path).lexically_relative(from);
    if (!rest.empty() && *rest.begin() != "..") return (to / rest).lexically_normal();
  }
  return std::nullopt;
}

// Files in /proc, which never end or have effects when read, have size 0.
std::optional<report::SourceText> read_source_file(const unwind::FileDescriptor& file) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size == 0 || status.st_size > kMaxSourceSize)
    return std::nullopt;
  std::string bytes(status.st_size, '\0');
  bytes.resize(std::max<ssize_t>(read(file.get(), bytes.data(), bytes.size()), 0));
  return report::split_source(bytes, status.st_mtime);
}

// Only root can ask the kernel, by becoming nobody.
bool is_open_to_all(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::path part = fs::canonical(path, error);
  for (fs::perms needed = fs::perms::others_read; !error; needed = fs::perms::others_exec, part = part.parent_path()) {
    if ((fs::status(part, error).permissions() & needed) == fs::perms::none) return false;
    if (!part.has_relative_path()) return !error;
  }
  return false;
}

}  // namespace

std::optional<report::SourceText> read_source(const std::string& path, const SourceMap& map,
                                              const unwind::TargetFiles& files) {
  // A mapped path lies below a directory that our own user named.
  if (const std::optional<std::string> mapped = apply_source_map(path, map))
    return read_source_file(unwind::TargetFiles{.uid = files.uid, .gid = files.gid}.open(*mapped));
  std::optional<report::SourceText> inside = read_source_file(files.open(path));
  if (inside || !files.root) return inside;
  return geteuid() == 0 || is_open_to_all(path) ? read_source_file(files.open_outside(path)) : std::nullopt;
}

report::SourceReader recorded_source_reader(SourceMap map) {
  return [map = std::move(map)](const std::string& path, const report::SourceAccess& access) {
    const auto lost_root = access.confined ? std::make_shared<const unwind::FileDescriptor>() : nullptr;
    return read_source(path, map, {lost_root, access.uid, access.gid});
  };
}

}  // namespace pausestack::sampler
