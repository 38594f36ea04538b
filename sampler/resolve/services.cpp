#include "sampler/resolve/services.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "report/knowledge/known_functions.h"

namespace pausestack::sampler {
namespace {

// Of mounts inside each other, the later hides the earlier.
void keep_mount_of(const std::string& path, std::vector<ServedMount>& mounts) {
  std::erase_if(mounts, [&](const ServedMount& mount) {
    return mount.path != "/" && !(path + "/").starts_with(mount.path + "/");
  });
  if (mounts.size() > 1)
    mounts = {*std::ranges::max_element(mounts.rbegin(), mounts.rend(), {},
                                        [](const ServedMount& mount) { return mount.path.size(); })};
}

// The address of a fault is not to be had, so the file system is known only if the process has mapped files of just
// one.
void keep_mapped_mounts(const ProcessView& process, std::vector<ServedMount>& mounts) {
  std::erase_if(mounts, [&](const ServedMount& mount) {
    return std::ranges::count(process.mappings(), mount.device, &Mapping::device) == 0;
  });
  std::ranges::stable_sort(mounts, {}, &ServedMount::device);
  const auto is_same = [](const ServedMount& a, const ServedMount& b) { return a.device == b.device; };
  mounts.erase(std::unique(mounts.begin(), mounts.end(), is_same), mounts.end());
}

}  // namespace

Service find_service(HostView& host, const ProcessView& process, const Waiter& waiter, std::string_view channel,
                     const std::optional<std::string>& path) {
  if (has_role(channel, report::Role::kUserFaultWait)) return {"a userfaultfd", host.fault_servers()};
  if (path && path->empty()) return {};
  std::vector<ServedMount> mounts = host.served_mounts(waiter);
  if (path) {
    keep_mount_of((std::filesystem::path(host.working_directory(waiter)) / *path).lexically_normal(), mounts);
  } else {
    keep_mapped_mounts(process, mounts);
  }
  if (mounts.size() != 1) return {};
  const ServedMount& mount = mounts.front();
  if (mount.is_fuse()) return {"the FUSE file system at " + mount.path, host.fuse_servers(mount)};
  return {fmt::format("the {} server {} of {}", mount.type, mount.source, mount.path)};
}

}  // namespace pausestack::sampler
