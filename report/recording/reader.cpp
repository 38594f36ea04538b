#include "report/recording/reader.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <memory>
#include <system_error>

#include "report/recording/format.h"

namespace pausestack::report {
namespace {

// Recordings shrink to between a fifth and a twentieth.
constexpr uint64_t kMaxExpansion = 100;
constexpr uint64_t kExpansionAllowed = 4 << 20;  // Whatever the ratio.
constexpr std::string_view kHeaderStart = R"({"format":"pausestack")";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

void Reader::fail(size_t line, std::string_view why) const {
  if (!loader_) {
    throw std::runtime_error(fmt::format(
        "{} is not a pausestack recording (line {}: {}). Make one with `pausestack record PID`", name_, line, why));
  }
  throw std::runtime_error(fmt::format("{} is damaged at line {}: {}. The lines before it can be read: head -n {} {}",
                                       name_, line, why, line - 1, name_));
}

void Reader::feed(std::string_view text) {
  while (!text.empty()) {
    const size_t end = text.find('\n');
    const std::string_view piece = text.substr(0, end);
    if (partial_line_.size() + piece.size() > kMaxLineSize) {
      fail(line_number_ + 1, fmt::format("the line is longer than {} MiB", kMaxLineSize >> 20));
    }
    if (end == std::string_view::npos || !partial_line_.empty()) partial_line_ += piece;
    if (end == std::string_view::npos) return;
    read_line(partial_line_.empty() ? piece : partial_line_);
    partial_line_.clear();
    text.remove_prefix(end + 1);
  }
}

void Reader::feed_from(int fd) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzdopen(fd, "rb"), gzclose);
  std::string buffer(size_t{1} << 18, '\0');
  int size = 0;
  for (uint64_t expanded = 0; (size = gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size()))) > 0;) {
    expanded += size;
    // A pipe does not tell how much has been read. Only the limit on memory applies to it.
    const z_off_t packed = gzoffset(file.get());
    if (packed > 0 && expanded > kExpansionAllowed + kMaxExpansion * static_cast<uint64_t>(packed)) {
      throw std::runtime_error(
          fmt::format("{} expands to over {} times its size, which no recording does. If it is one after all, unpack "
                      "it with gunzip first",
                      name_, kMaxExpansion));
    }
    feed({buffer.data(), static_cast<size_t>(size)});
    if (options_.check_memory) options_.check_memory();
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw std::system_error(errno, std::generic_category(), "cannot read " + name_);
  if (size < 0 && status != Z_BUF_ERROR) fail(line_number_ + 1, "its gzip data is corrupt");
}

void Reader::read_line(std::string_view line) {
  if (++line_number_ > kMaxLines) fail(line_number_, fmt::format("there are more than {} lines", kMaxLines));
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) {
    if (++blank_lines_ > kMaxBlankLines) fail(line_number_, fmt::format("over {} lines are blank", kMaxBlankLines));
    return;
  }
  blank_lines_ = 0;
  if (broken_line_ != 0) fail(broken_line_, "it is not a JSON object");
  try {
    if (!record_.parse(line)) {
      if (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff"))
        throw BadRecord("it is UTF-16; save it as UTF-8");
      const bool may_be_cut =
          loader_ ? !loader_->has_ended() : kHeaderStart.starts_with(line.substr(0, kHeaderStart.size()));
      if (!may_be_cut) throw BadRecord("it is not a JSON object");
      broken_line_ = line_number_;
    } else if (!loader_ || !record_["format"].is_missing()) {
      read_header();
    } else {
      loader_->load(record_);
    }
  } catch (const BadRecord& error) {
    const std::string_view key = loader_ ? record_.last_key() : "";
    fail(line_number_, key.empty() ? error.what() : fmt::format("at \"{}\", {}", key, error.what()));
  }
}

void Reader::read_header() {
  if (record_["format"].text() != kFormatName) throw BadRecord("the header is missing");
  const uint64_t version = record_["version"].integer(UINT64_MAX);
  if (version == 0) throw BadRecord("the header gives no version");
  if (version > kFormatVersion) {
    throw std::runtime_error(
        fmt::format("{} has format version {}, and this pausestack reads up to {}. Open it with a newer pausestack",
                    name_, version, kFormatVersion));
  }
  was_cut_ |= loader_ && !loader_->has_ended();
  loader_.emplace(record_, file_owner_, chain_, recording_, options_);
}

std::optional<std::string> Reader::finish() {
  read_line(partial_line_);
  if (!loader_ && broken_line_ == 0) fail(1, "it is empty");
  if (loader_ && loader_->has_ended() && !was_cut_) return std::nullopt;
  if (!loader_) recording_.begin_run({});
  const Run& run = recording_.runs.back();
  return fmt::format("{} was cut off, or is still being written; using its {} whole pauses", name_,
                     run.end_pause - run.first_pause);
}

std::optional<std::string> read_recording(const std::string& path, Recording& recording, const ReadOptions& options) {
  const bool is_stdin = path == "-";
  const int fd = is_stdin ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status {};
  if (fd < 0 || fstat(fd, &status) != 0) {
    const int error = errno;
    const char* cure = error == ENOENT ? ". Name a recording, or make one with `pausestack record PID`"
                       : error == EACCES
                           ? ". Only the user who made a recording may read it. If that was root, use sudo"
                           : "";
    throw std::runtime_error(fmt::format("cannot open {}: {}{}", path, std::generic_category().message(error), cure));
  }
  Reader reader(is_stdin ? "standard input" : path, S_ISREG(status.st_mode) ? status.st_uid : kNobody, recording,
                options);
  reader.feed_from(fd);
  return reader.finish();
}

}  // namespace pausestack::report
