#pragma once

#include <string>
#include <utility>

namespace pausestack::unwind {

/// Owns one descriptor, or none.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Opens `path` for reading if it is a regular file. A FIFO or a device that a target has put there is never opened.
FileDescriptor open_regular_file(const std::string& path);

/// The same, with `root` as "/": neither ".." nor a symbolic link leads out of it.
FileDescriptor open_regular_file(const FileDescriptor& root, const std::string& path);

}  // namespace pausestack::unwind
