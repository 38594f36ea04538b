#include "unwind/base/file_descriptor.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace pausestack::unwind {
namespace {

FileDescriptor reopen_if_regular(const FileDescriptor& handle) {
  struct stat status {};
  if (!handle || fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const std::string path = "/proc/thread-self/fd/" + std::to_string(handle.get());
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  const int saved = errno;
  if (fd_ >= 0) close(fd_);
  errno = saved;
}

FileDescriptor open_regular_file(const std::string& path) {
  return reopen_if_regular(FileDescriptor(open(path.c_str(), O_PATH | O_CLOEXEC)));
}

FileDescriptor open_regular_file(const FileDescriptor& root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  FileDescriptor handle(static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
  if (!handle && errno == ENOSYS) {
    // Before Linux 5.6. Every caller checks that it got the file it wanted.
    handle = FileDescriptor(openat(root.get(), ("./" + path).c_str(), O_PATH | O_CLOEXEC));
  }
  return reopen_if_regular(handle);
}

}  // namespace pausestack::unwind
