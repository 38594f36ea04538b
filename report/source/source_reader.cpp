#include "report/source/source_reader.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "report/recording/recording.h"

namespace pausestack::report {
namespace {

constexpr off_t kMaxSourceSize = 16 << 20;
constexpr size_t kMaxSourceLineSize = 400;

std::optional<std::string> apply_map(const std::string& path, const SourceMap& map) {
  for (const auto& [from, to] : map) {
    const std::filesystem::path rest = std::filesystem::path(path).lexically_relative(from);
    if (!rest.empty() && *rest.begin() != "..") return (to / rest).lexically_normal();
  }
  return std::nullopt;
}

// These system calls, unlike their wrappers in libc, change the calling thread alone.
bool become(uint32_t uid, uint32_t gid) {
  if (syscall(SYS_setgroups, 0, nullptr) != 0) return false;
  setfsgid(gid);
  setfsuid(uid);
  return static_cast<uint32_t>(setfsgid(gid)) == gid && static_cast<uint32_t>(setfsuid(uid)) == uid;
}

// O_PATH does not start a device or wait on a FIFO.
int open_handle(int root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_NO_MAGICLINKS};
  if (root >= 0) how.resolve |= RESOLVE_IN_ROOT;
  const auto fd = static_cast<int>(syscall(SYS_openat2, root >= 0 ? root : AT_FDCWD, path.c_str(), &how, sizeof how));
  return fd < 0 && errno == ENOSYS && root < 0 ? open(path.c_str(), O_PATH | O_CLOEXEC) : fd;
}

std::optional<SourceText> read_lines(int root, const std::string& path) {
  const int handle = open_handle(root, path);
  if (handle < 0) return std::nullopt;
  struct stat status {};
  std::ifstream file;
  // Files in /proc, which never end or have effects when read, have size 0.
  if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
      status.st_size <= kMaxSourceSize) {
    file.open("/proc/thread-self/fd/" + std::to_string(handle));
  }
  close(handle);
  if (!file.is_open()) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  bytes.resize(file.read(bytes.data(), status.st_size).gcount());
  if (bytes.find('\0') != std::string::npos) return std::nullopt;

  SourceText text{.modified = status.st_mtime};
  std::istringstream lines(bytes.starts_with("\xef\xbb\xbf") ? bytes.substr(3) : bytes);
  for (std::string line; std::getline(lines, line);) {
    text.lines.push_back(line.substr(0, std::min(line.find_last_not_of(" \t\r") + 1, kMaxSourceLineSize)));
  }
  return text;
}

// Only root can ask the kernel, by becoming nobody.
bool is_public(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::path part = fs::canonical(path, error);
  for (fs::perms needed = fs::perms::others_read; !error; needed = fs::perms::others_exec, part = part.parent_path()) {
    if ((fs::status(part, error).permissions() & needed) == fs::perms::none) return false;
    if (!part.has_relative_path()) return !error;
  }
  return false;
}

std::optional<SourceText> read_as(uint32_t uid, uint32_t gid, int root, const std::string& path) {
  if (geteuid() != 0 || uid == 0) return read_lines(root, path);
  return std::async(std::launch::async, [&] { return become(uid, gid) ? read_lines(root, path) : std::nullopt; }).get();
}

}  // namespace

std::optional<SourceText> read_source(const std::string& path, const SourceMap& map, const SourceAccess& access) {
  // A mapped path lies below a directory that our own user named.
  if (const std::optional<std::string> mapped = apply_map(path, map))
    return read_as(access.uid, access.gid, -1, *mapped);
  if (!access.confined) return read_as(access.uid, access.gid, -1, path);
  std::optional<SourceText> inside =
      access.root >= 0 ? read_as(access.uid, access.gid, access.root, path) : std::nullopt;
  if (inside) return inside;
  return geteuid() == 0 || is_public(path) ? read_as(kNobody, kNobody, -1, path) : std::nullopt;
}

}  // namespace pausestack::report
