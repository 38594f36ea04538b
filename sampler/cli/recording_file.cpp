#include "sampler/cli/recording_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "report/recording/reader.h"

namespace pausestack::sampler {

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
  if (path) output_.emplace(*path);
  is_regular_ = !output_ || !output_->is_stream();
}

void RecordingFile::fail(std::string_view consequence) {
  problem_ = fmt::format("cannot write {}: {}. {}", path_, std::generic_category().message(errno), consequence);
}

void RecordingFile::begin() {
  if (output_ && !output_->replaces_a_file()) keep();
  if (!is_default_) return;
  // Creating anew never writes through a link that someone has left under this name.
  struct stat status {};
  if (lstat(path_.c_str(), &status) != 0 || S_ISDIR(status.st_mode) ||
      rename(path_.c_str(), (path_ + ".old").c_str()) == 0) {
    file_ = FileDescriptor(open(path_.c_str(), O_CLOEXEC | O_RDWR | O_CREAT | O_EXCL, 0600));
  }
  if (!file_) fail("The recording is not saved; name another file with -o");
}

void RecordingFile::keep() {
  if (!output_) return;
  file_ = output_->create(unsaved_);
  if (!file_) fail("The recording is not saved");
  output_.reset();
  if (!file_ || !is_regular_) return;
  saved_size_ = static_cast<off_t>(unsaved_.size());
  unsaved_.clear();
}

void RecordingFile::write(std::string_view text) {
  std::string_view rest = text;
  if (file_ && !problem_ && !write_all(file_, rest)) fail("The file holds only the pauses until then");
  if (is_regular_) saved_size_ += static_cast<off_t>(text.size() - rest.size());
  unsaved_ += is_regular_ ? rest : text;
}

std::optional<uint64_t> RecordingFile::room() const {
  struct statvfs disk {};
  rlimit limit{};
  if (!file_ || !is_regular_ || problem_ || fstatvfs(file_.get(), &disk) != 0 || disk.f_blocks == 0 ||
      getrlimit(RLIMIT_FSIZE, &limit) != 0)
    return std::nullopt;
  return std::min<uint64_t>((geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize,
                            limit.rlim_cur - saved_size_);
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
