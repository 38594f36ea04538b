#include "sampler/os/kernel_release.h"

#include <utility>

#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {
namespace {

std::pair<int, int> major_and_minor(std::string_view release) {
  return {Fields::parse<int>(release), Fields::parse<int>(after(release, '.'))};
}

}  // namespace

const std::string& kernel_release() {
  static const std::string kRelease = read_file("/proc/sys/kernel/osrelease").value_or("");
  return kRelease;
}

bool marks_io_workers(std::string_view release) { return major_and_minor(release) >= std::pair(5, 10); }

unsigned replies_for_ping_pong(std::string_view release) {
  const auto [major, minor] = major_and_minor(release);
  return major == 5 && minor >= 1 ? 3 : 1;
}

bool may_freeze_on_sample(std::string_view release) {
  const auto [major, minor] = major_and_minor(release);
  return major == 6 && (minor == 16 || minor == 17);
}

}  // namespace pausestack::sampler
