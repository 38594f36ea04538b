#include "sampler/record/jit_names.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace pausestack::sampler {

void JitNames::refresh(const Program& program) {
  constexpr off_t kMaxMapSize = 1 << 30;
  if (!ration_.allows()) return;
  FileDescriptor file;
  struct stat status {};
  ration_.spend([&] {
    const std::string path = fmt::format("/tmp/perf-{}.map", program.inner_pid);
    file = program.root ? unwind::open_regular_file(*program.root, path) : unwind::open_regular_file(path);
  });
  // Anyone can put a file in /tmp, and an earlier process with this pid may have left one.
  if (!file || fstat(file.get(), &status) != 0 || (status.st_uid != program.uid && status.st_uid != 0) ||
      status.st_mtime < program.started)
    return;
  if (status.st_ino != inode_ || status.st_size < size_read_) {
    map_ = {};
    inode_ = status.st_ino;
    size_read_ = 0;
  }
  std::string buffer(size_t{1} << 16, '\0');
  for (ssize_t size = 0; size_read_ < std::min(status.st_size, kMaxMapSize) &&
                         (size = pread(file.get(), buffer.data(), buffer.size(), size_read_)) > 0;) {
    map_.append({buffer.data(), static_cast<size_t>(size)});
    size_read_ += size;
  }
}

}  // namespace pausestack::sampler
