#include "sampler/live/host/descriptor_index.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

std::string OpenFile::path(std::string_view directory) const {
  return fmt::format("/proc/{}/{}/{}", pid, directory, fd);
}

// The link's own mode tells how the file was opened.
bool OpenFile::is_open_for(bool writing) const {
  struct stat link {};
  return lstat(path("fd").c_str(), &link) == 0 && (link.st_mode & (writing ? S_IWUSR : S_IRUSR)) != 0;
}

void DescriptorIndex::scan() {
  const TimePoint deadline = Clock::now() + std::chrono::seconds(2);
  files_.clear();
  for (const pid_t pid : list_numbers(open_directory("/proc"))) {
    if (pid == getpid()) continue;
    for (const int fd : list_numbers(open_directory(proc_path(pid, "fd")))) {
      if (Clock::now() > deadline) return;
      const OpenFile file{pid, fd};
      files_.emplace(read_link(file.path("fd")), file);
    }
  }
}

std::vector<OpenFile> DescriptorIndex::find(const std::string& link) {
  if (rate_limit_.allows()) rate_limit_.run([this] { scan(); });
  std::vector<OpenFile> found;
  for (auto [entry, end] = files_.equal_range(link); entry != end; ++entry) {
    if (read_link(entry->second.path("fd")) == link) found.push_back(entry->second);
  }
  std::ranges::sort(found, {}, &OpenFile::pid);
  return found;
}

}  // namespace pausestack::sampler
