#include "sampler/resolve/library_locks.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/knowledge/known_paths.h"

namespace pausestack::sampler {
namespace {

using report::Role;

constexpr std::array<std::string_view, 3> kStandardStreams = {"stdin", "stdout", "stderr"};
constexpr std::string_view kLoaderLockName = "the lock of the dynamic loader";

constexpr auto kLockNames = std::to_array<std::pair<Role, std::string_view>>({
    {Role::kArenaLock, "the lock of a malloc arena"},
    {Role::kTimeZoneLock, "the lock of the time zone"},
    {Role::kLocaleLock, "the lock of the locale"},
    {Role::kLoaderLock, kLoaderLockName},
    {Role::kStreamListLock, "the lock of the list of streams"},
    {Role::kExitLock, "the lock of atexit and exit"},
});

std::optional<LibraryLock> lock_by_calls(std::span<const std::string> calls) {
  for (const std::string& function : calls) {
    for (const auto& [role, name] : kLockNames) {
      if (has_role(function, role)) return LibraryLock{std::string(name), role};
    }
  }
  return std::nullopt;
}

std::string stream_lock_name(int fd) {
  if (fd >= 0 && fd < std::ssize(kStandardStreams)) return fmt::format("the lock of {}", kStandardStreams.at(fd));
  return fd < 0 ? "the lock of a stream without a file" : fmt::format("the lock of the stream on fd {}", fd);
}

}  // namespace

bool LibraryLocks::is_in_library(const unwind::RawFrame& frame) const {
  const unwind::CodeRegion* region = space_.find(frame.point.lookup_address());
  return region != nullptr && !frame.is_signal_frame && report::is_part_of_c_library(region->path);
}

// Innermost first, as far as they have names. In a static program nothing shows where the library's frames end.
std::vector<std::string> LibraryLocks::library_calls(std::span<const unwind::RawFrame> frames) {
  constexpr size_t kUsualDepth = 3;
  const bool is_static = !frames.empty() && !is_in_library(frames.front());
  std::vector<std::string> calls;
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    const bool is_inside = is_static ? depth < kUsualDepth : is_in_library(frames[depth]);
    std::string name = is_inside ? code_.function_name(frames[depth]) : code_.callee_name(frames[depth]);
    if (!name.empty()) calls.push_back(std::move(name));
    if (!is_inside) break;
  }
  return calls;
}

bool LibraryLocks::waits_in(std::span<const unwind::RawFrame> frames, Role role) {
  return std::ranges::any_of(library_calls(frames), [role](const std::string& name) { return has_role(name, role); });
}

// glibc's FILE points at its lock. That follows the FILE, except for the three standard streams.
std::optional<int> LibraryLocks::stream_descriptor(const FutexWait& futex) {
  constexpr uint64_t kDescriptorOffset = 0x70;
  constexpr uint64_t kLockOffset = 0x88;
  constexpr uint64_t kFileSize = 0xe0;
  if (futex.stream_fd || !futex.may_be_stream) return futex.stream_fd;
  const auto has_lock = [&](uint64_t file) { return memory_.read_integer(file + kLockOffset, 8) == futex.address; };
  if (has_lock(futex.address - kFileSize))
    return read_object<int>(memory_, futex.address - kFileSize + kDescriptorOffset);
  const unwind::CodeRegion* region = space_.find_owner(futex.address);
  if (region == nullptr) return std::nullopt;
  const auto [known, is_new] = standard_streams_.try_emplace(futex.address);
  for (int fd = 0; is_new && fd < std::ssize(kStandardStreams); ++fd) {
    const unwind::Symbol* file =
        region->module->symbols().find_named(fmt::format("_IO_2_1_{}_", kStandardStreams.at(fd)));
    if (file != nullptr && has_lock(file->address + region->bias)) known->second = fd;
  }
  return known->second;
}

std::optional<LibraryLock> LibraryLocks::identify(const FutexWait& futex, std::span<const unwind::RawFrame> frames) {
  if (const std::optional<int> fd = stream_descriptor(futex)) return LibraryLock{stream_lock_name(*fd)};
  const unwind::CodeRegion* home = space_.find_owner(futex.address);
  const bool lies_in_library = home != nullptr && report::is_part_of_c_library(home->path);
  if (lies_in_library && report::is_loader(home->path) && !report::is_musl(home->path))
    return LibraryLock{std::string(kLoaderLockName), Role::kLoaderLock};
  const std::vector<std::string> calls = library_calls(frames);
  const bool is_inner = !calls.empty() && has_role(calls.front(), Role::kInnerLockWait);
  std::optional<LibraryLock> lock = lock_by_calls(calls);
  // Arenas lie on the heap. Another lock there is the program's, taken by a function that the library has called.
  if (lock && lock->takers == Role::kArenaLock && (is_inner || lies_in_library || is_in_library(frames.front()))) {
    lock->name += fmt::format(" ({:#x})", futex.address);
    return lock;
  }
  if (lies_in_library && !lock && !calls.empty()) return LibraryLock{"the lock of " + calls.back()};
  return lies_in_library || is_inner ? lock : std::nullopt;
}

}  // namespace pausestack::sampler
