#include "unwind/base/target_files.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

namespace pausestack::unwind {
namespace {

constexpr uint32_t kAnyUser = 65534;

// Gives the calling thread alone another user's rights to files. libc's setgroups would change every thread.
class AssumedRights {
 public:
  AssumedRights(uid_t uid, gid_t gid) : is_assumed_(geteuid() == 0 && uid != 0) {
    if (!is_assumed_) return;
    groups_.resize(getgroups(0, nullptr));
    groups_.resize(getgroups(static_cast<int>(groups_.size()), groups_.data()));
    const bool has_no_groups = groups_.empty() || syscall(SYS_setgroups, 0, nullptr) == 0;
    setfsgid(gid);
    setfsuid(uid);
    // These calls return the id from before, and tell of failure in no other way.
    has_failed_ =
        !has_no_groups || static_cast<gid_t>(setfsgid(gid)) != gid || static_cast<uid_t>(setfsuid(uid)) != uid;
  }
  AssumedRights(const AssumedRights&) = delete;
  AssumedRights& operator=(const AssumedRights&) = delete;
  ~AssumedRights() {
    if (!is_assumed_) return;
    const int saved = has_failed_ ? EACCES : errno;
    setfsuid(0);
    setfsgid(getegid());
    if (!groups_.empty()) syscall(SYS_setgroups, groups_.size(), groups_.data());
    errno = saved;
  }

  explicit operator bool() const { return !has_failed_; }

 private:
  bool is_assumed_;
  bool has_failed_ = false;
  std::vector<gid_t> groups_;
};

}  // namespace

FileDescriptor TargetFiles::open(const std::string& path) const {
  if (!root) return open_outside(path);
  const AssumedRights rights(uid, gid);
  return rights ? open_regular_file(*root, path) : FileDescriptor();
}

FileDescriptor TargetFiles::open_outside(const std::string& path) const {
  FileDescriptor file;
  act_outside([&] { file = open_regular_file(path); });
  return file;
}

void TargetFiles::act_outside(const std::function<void()>& action) const {
  const AssumedRights rights(root ? kAnyUser : uid, root ? kAnyUser : gid);
  if (rights) action();
}

}  // namespace pausestack::unwind
