#include "sampler/os/memory_limit.h"

#include <sys/resource.h>

#include <filesystem>

#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

std::optional<uint64_t> own_memory_limit() {
  constexpr uint64_t kNoLimit = uint64_t{1} << 62;
  uint64_t least = kNoLimit;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) least = std::min<uint64_t>(least, limit.rlim_cur);
  }
  // Each line is "ID:CONTROLLERS:PATH", with no controllers for version 2.
  for_each_line(read_file("/proc/self/cgroup").value_or(""), [&](std::string_view line) {
    const std::string_view rest = after(line, ':');
    const bool is_version_2 = rest.starts_with(':');
    if (!is_version_2 && !rest.starts_with("memory:")) return;
    const std::string mount = is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const char* const file = is_version_2 ? "/memory.max" : "/memory.limit_in_bytes";
    for (std::filesystem::path group = after(rest, ':');; group = group.parent_path()) {
      const uint64_t limit = Fields::parse(read_file(mount + group.string() + file).value_or(""));
      if (limit > 0) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  });
  return least < kNoLimit ? std::optional(least) : std::nullopt;
}

}  // namespace pausestack::sampler
