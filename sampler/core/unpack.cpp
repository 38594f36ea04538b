#include "sampler/core/unpack.h"

#include <archive.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <memory>
#include <system_error>

#include "report/recording/recording.h"

namespace pausestack::sampler {
namespace {

constexpr size_t kChunkSize = 64 << 10;
constexpr size_t kHoleSize = 4096;
constexpr uint64_t kCheckPeriod = 64 << 20;   // Bytes, between two checks of the free space.
constexpr uint64_t kDiskReserve = 256 << 20;  // The disk may be a sick server's, so we never fill it.
constexpr uint64_t kLargestHeaders = 256 << 20;

std::string error_text(int error) { return std::generic_category().message(error); }

// The bytes of a file, unpacked if they are compressed.
class Stream {
 public:
  explicit Stream(const FileDescriptor& file) : archive_(archive_read_new(), archive_read_free) {
    archive_read_support_filter_gzip(archive_.get());
    archive_read_support_filter_zstd(archive_.get());
    archive_read_support_filter_xz(archive_.get());
    archive_read_support_filter_lz4(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
    archive_entry* entry = nullptr;
    is_open_ = archive_read_open_fd(archive_.get(), file.get(), kChunkSize) == ARCHIVE_OK &&
               archive_read_next_header(archive_.get(), &entry) == ARCHIVE_OK;
  }

  [[nodiscard]] bool is_compressed() const { return archive_filter_count(archive_.get()) > 1; }
  /// Empty unless the stream broke off.
  [[nodiscard]] std::string problem() const {
    const char* text = archive_error_string(archive_.get());
    return text != nullptr ? text : "";
  }

  /// Empty at the end.
  unwind::Bytes next() {
    const la_ssize_t size = is_open_ ? archive_read_data(archive_.get(), chunk_.writable().data(), chunk_.size()) : 0;
    return chunk_.bytes().first(std::max<la_ssize_t>(size, 0));
  }

 private:
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_;
  unwind::Buffer chunk_{kChunkSize};
  bool is_open_ = false;
};

// Most of a core file is pages of zeros, which take no room here.
class SparseFile {
 public:
  explicit SparseFile(std::string name) : name_(std::move(name)) {
    const char* const chosen = std::getenv("TMPDIR");
    directory_ = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";  // /tmp is often in memory.
    std::string path = directory_ + "/pausestack-XXXXXX";
    file_ = FileDescriptor(mkostemp(path.data(), O_CLOEXEC));
    if (!file_) fail(error_text(errno));
    unlink(path.c_str());
  }

  void append(unwind::Bytes bytes) {
    static constexpr std::array<uint8_t, kHoleSize> kZeros{};
    for (size_t at = 0; at < bytes.size(); at += kHoleSize) {
      const unwind::Bytes page = unwind::slice(bytes, at, kHoleSize);
      if (std::memcmp(page.data(), kZeros.data(), page.size()) != 0) write_at(size_ + at, page);
    }
    size_ += bytes.size();
  }

  [[nodiscard]] uint64_t size() const { return size_; }

  /// Another descriptor of what has been appended so far.
  FileDescriptor reopen() {
    if (ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) fail(error_text(errno));
    return FileDescriptor(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  }

 private:
  void write_at(uint64_t offset, unwind::Bytes page) {
    if (pwrite(file_.get(), page.data(), page.size(), static_cast<off_t>(offset)) != std::ssize(page))
      fail(error_text(errno));
    unchecked_ += page.size();
    if (unchecked_ < kCheckPeriod) return;
    unchecked_ = 0;
    struct statvfs disk {};
    if (fstatvfs(file_.get(), &disk) == 0 && disk.f_bavail * disk.f_frsize < kDiskReserve)
      fail("the disk is nearly full");
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw std::runtime_error(
        fmt::format("cannot unpack {} in {}: {}. Set TMPDIR to a folder with room", name_, directory_, why));
  }

  std::string name_, directory_;
  FileDescriptor file_;
  uint64_t size_ = 0, unchecked_ = 0;
};

// A stream that breaks off leaves a truncated core file, and is reported as one.
FileDescriptor unpack(Stream& stream, const std::string& name) {
  unwind::Bytes chunk = stream.next();
  if (chunk.empty() && !stream.problem().empty())
    throw std::runtime_error(
        fmt::format("cannot unpack {}: {}. If it is a copy, copy it again", name, stream.problem()));
  check_core_start(chunk, name);
  SparseFile file(name);
  std::optional<uint64_t> full_size;
  for (; !chunk.empty() && (!full_size || file.size() < *full_size); chunk = stream.next()) {
    file.append(chunk);
    if (!full_size && file.size() >= kLargestHeaders) full_size = CoreFile(file.reopen(), name).full_size();
  }
  return file.reopen();
}

}  // namespace

OpenedCore open_core(const std::string& path) {
  const bool is_stdin = path == "-";
  OpenedCore core{FileDescriptor(is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC)),
                  is_stdin ? "standard input" : path};
  struct stat status {};
  if (!core.file || fstat(core.file.get(), &status) != 0) {
    const int error = errno;
    const char* cure = error == EACCES ? "A core file is private to its owner: use sudo"
                                       : "/proc/sys/kernel/core_pattern says where the kernel puts core files";
    throw std::runtime_error(fmt::format("cannot open {}: {}. {}", path, error_text(error), cure));
  }
  if (S_ISDIR(status.st_mode)) throw NotACoreFile(fmt::format("{} is not a core file: it is a folder", core.name));
  if (isatty(core.file.get()) != 0)
    throw NotACoreFile(fmt::format("{} is a terminal. Name a core file, or pipe one in", core.name));
  const bool is_regular = S_ISREG(status.st_mode);
  core.owner = is_regular ? status.st_uid : report::kNobody;
  core.modified = is_regular ? status.st_mtime : std::time(nullptr);
  Stream stream(core.file);
  const bool is_plain = is_regular && !stream.is_compressed() && stream.problem().empty();
  if (!is_plain) core.file = unpack(stream, core.name);
  return core;
}

}  // namespace pausestack::sampler
