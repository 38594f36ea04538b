#include "sampler/os/descriptor_budget.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <stdexcept>

#include "sampler/os/proc_file.h"

namespace pausestack::sampler {
namespace {

// Beside those that are open at the start: the session's own, and a few for each of our threads to read a file with.
constexpr int64_t kUnbudgeted = 14;
constexpr int64_t kLeastBudget = 4;

std::atomic<int64_t> descriptors_left = 512;
std::atomic<int64_t> kept_for_essentials = 256;

bool take_descriptors(int64_t count, int64_t floor) {
  if (descriptors_left.fetch_sub(count) - count >= floor) return true;
  descriptors_left += count;
  return false;
}

rlim_t file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace

void raise_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const auto most = static_cast<int64_t>(std::min<rlim_t>(file_limit(), 1 << 30));
  const FileDescriptor own = open_directory("/proc/self/fd");
  if (!own && errno == EMFILE) throw std::runtime_error(descriptor_shortage());
  const int64_t budget = most - std::ssize(list_numbers(own)) - kUnbudgeted - most / 16;
  if (budget < kLeastBudget) throw std::runtime_error(descriptor_shortage());
  descriptors_left = budget;
  kept_for_essentials = std::max<int64_t>(budget / 4, std::min<int64_t>(budget, 768));
  // Once there are threads, each doubling of the descriptor table waits some 10 ms for RCU. So it is grown now.
  const FileDescriptor highest(
      fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, static_cast<int>(std::min<int64_t>(most, 32768) - 1)));
}

std::string descriptor_shortage() {
  return fmt::format("the limit of {} open files is too low. Raise it with `ulimit -n`", file_limit());
}

KeptDescriptor KeptDescriptor::keep(FileDescriptor&& fd, Need need) {
  KeptDescriptor kept;
  if (!fd) return kept;
  if (take_descriptors(1, need == Need::kForSpeed ? kept_for_essentials.load() : 0)) {
    kept.fd_ = std::move(fd);
  } else {
    errno = EMFILE;
  }
  return kept;
}

KeptDescriptor::~KeptDescriptor() {
  if (fd_) ++descriptors_left;
}

DescriptorClaim::DescriptorClaim(int count) : count_(take_descriptors(count, 0) ? count : 0) {}

DescriptorClaim::~DescriptorClaim() { descriptors_left += count_; }

}  // namespace pausestack::sampler
