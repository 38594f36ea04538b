#include "sampler/os/locks.h"

#include "sampler/os/fields.h"

namespace pausestack::sampler {

std::optional<FileLock> parse_lock(std::string_view line) {
  Fields fields(line);
  fields.skip(1);
  FileLock lock;
  std::string_view family = fields.word();
  lock.is_held = family != "->";
  if (!lock.is_held) family = fields.word();
  if (family != "FLOCK" && family != "POSIX" && family != "OFDLCK") return std::nullopt;
  lock.family = family == "FLOCK"   ? FileLock::Family::kFlock
                : family == "POSIX" ? FileLock::Family::kPosix
                                    : FileLock::Family::kOpenFile;
  fields.skip(1);
  lock.exclusive = fields.word() == "WRITE";
  lock.pid = fields.number<pid_t>();
  lock.file = fields.word();
  lock.first = fields.number();
  if (const std::string_view last = fields.word(); last != "EOF") lock.last = Fields::parse(last);
  return lock;
}

}  // namespace pausestack::sampler
