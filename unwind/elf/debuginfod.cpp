#include "unwind/elf/debuginfod.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <optional>
#include <system_error>

#include "unwind/elf/debuginfod_client.h"

namespace pausestack::unwind {
namespace {

// 0 or the errno. It writes both its result and its errors to `output`.
int start_client(Artifact artifact, std::string build_id, int output, pid_t& pid) {
  std::string name(kDebuginfodClient);
  std::string kind = artifact == Artifact::kDebugFile ? "debuginfo" : "executable";
  const std::array<char*, 4> arguments = {name.data(), kind.data(), build_id.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&actions, output, stream);
  const int error = posix_spawnp(&pid, debuginfod_client_program(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// Nothing if the writer has not finished by the deadline.
std::optional<std::string> read_last_line(int fd, std::chrono::steady_clock::time_point deadline) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t size = -1; size != 0;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return std::nullopt;
    pollfd input{fd, POLLIN, 0};
    if (poll(&input, 1, static_cast<int>(std::min<int64_t>(left.count(), INT32_MAX))) <= 0) continue;
    size = read(fd, buffer.data(), buffer.size());
    text.append(buffer.data(), std::max<ssize_t>(size, 0));
    text.erase(0, text.substr(0, text.size() - 1).rfind('\n') + 1);
  }
  return text.substr(0, text.find('\n'));
}

}  // namespace

Download download(Artifact artifact, const std::string& build_id, std::chrono::milliseconds timeout) {
  static std::atomic<bool> timed_out = false;
  const char* const too_slow = "debuginfod timed out; raise --debuginfod-timeout";
  if (timed_out) return {{}, too_slow};

  std::array<int, 2> ends{-1, -1};
  int error = pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno;
  const FileDescriptor answer(ends[0]);
  pid_t pid = 0;
  if (error == 0) error = start_client(artifact, build_id, FileDescriptor(ends[1]).get(), pid);
  if (error == ENOENT)
    return {{},
            "the static build downloads with debuginfod-find, which is not on PATH. Install it, or use --debug-dir"};
  if (error != 0)
    return {{}, fmt::format("the debuginfod client could not start: {}", std::generic_category().message(error))};

  const std::optional<std::string> line = read_last_line(answer.get(), std::chrono::steady_clock::now() + timeout);
  if (!line) kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  timed_out = !line;
  if (!line) return {{}, too_slow};
  if (FileDescriptor file = open_regular_file(*line)) return {std::move(file), {}};
  if (line->ends_with(std::generic_category().message(ENOENT))) return {};
  return {{}, "debuginfod failed: " + *line};
}

}  // namespace pausestack::unwind
