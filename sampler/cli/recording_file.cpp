#include "sampler/cli/recording_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "report/recording/reader.h"

namespace pausestack::sampler {
namespace {

constexpr mode_t kPrivate = 0600;
constexpr int kFlags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
constexpr int kPipePatienceMs = 5000;

}  // namespace

std::string expand_output_name(std::string_view pattern, std::string_view host, pid_t pid) {
  std::string name;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view code = pattern.substr(i, 2);
    name += code == "%h" ? std::string(host) : code == "%p" ? std::to_string(pid) : std::string(1, pattern[i]);
    if (code == "%h" || code == "%p" || code == "%%") ++i;
  }
  return name;
}

RecordingFile::RecordingFile(const std::optional<std::string>& path)
    : path_(path.value_or(kDefaultRecording)), is_default_(!path) {
  if (is_default_) return;
  struct stat status {};
  remove_if_unused_ = stat(path_.c_str(), &status) != 0;
  is_regular_ = remove_if_unused_ || S_ISREG(status.st_mode);
  file_ = FileDescriptor(open(path_.c_str(), kFlags | O_CREAT | (is_regular_ ? O_RDWR : O_WRONLY), kPrivate));
  if (!file_) {
    throw std::runtime_error(
        fmt::format("cannot write {}: {}. Choose another file with -o", path_, std::generic_category().message(errno)));
  }
}

RecordingFile::~RecordingFile() {
  if (remove_if_unused_) unlink(path_.c_str());
}

void RecordingFile::fail(std::string_view consequence) {
  problem_ = fmt::format("cannot write {}: {}. {}", path_, std::generic_category().message(errno), consequence);
}

void RecordingFile::begin() {
  remove_if_unused_ = false;
  if (is_default_) {
    // Creating anew never writes through a link that someone has left under this name.
    struct stat status {};
    if (lstat(path_.c_str(), &status) != 0 || S_ISDIR(status.st_mode) ||
        rename(path_.c_str(), (path_ + ".old").c_str()) == 0) {
      file_ = FileDescriptor(open(path_.c_str(), kFlags | O_RDWR | O_CREAT | O_EXCL, kPrivate));
    }
    if (!file_) fail("The recording is not saved; name another file with -o");
  } else if (file_ && is_regular_) {
    fchmod(file_.get(), kPrivate);
    if (ftruncate(file_.get(), 0) != 0) fail("The recording is not saved");
  }
}

void RecordingFile::write(std::string_view text) {
  if (!is_regular_) unsaved_ += text;
  while (file_ && !problem_ && !text.empty()) {
    const ssize_t size = ::write(file_.get(), text.data(), text.size());
    pollfd room{file_.get(), POLLOUT, 0};
    if (size < 0 && errno == EAGAIN && poll(&room, 1, kPipePatienceMs) > 0) continue;
    if (size < 0) fail("The file holds only the pauses until then");
    if (size < 0) break;
    saved_size_ += is_regular_ ? size : 0;
    text.remove_prefix(size);
  }
  if (is_regular_) unsaved_ += text;
}

void RecordingFile::read_back(report::Recording& recording) const {
  report::Reader reader(path_, std::nullopt, recording);
  std::string buffer(size_t{1} << 18, '\0');
  for (off_t offset = 0; offset < saved_size_;) {
    const ssize_t size =
        pread(file_.get(), buffer.data(), std::min<size_t>(buffer.size(), saved_size_ - offset), offset);
    if (size <= 0)
      throw std::runtime_error(fmt::format("{} was cut by another program while it was being written", path_));
    reader.feed({buffer.data(), static_cast<size_t>(size)});
    offset += size;
  }
  reader.feed(unsaved_);
  reader.finish();
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace pausestack::sampler
