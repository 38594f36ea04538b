#include "sampler/os/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

namespace pausestack::sampler {
namespace {

std::vector<std::string> words_for(const std::string& command, const std::vector<std::string>& arguments) {
  std::error_code error;
  const bool is_program = command.find('/') != std::string::npos && std::filesystem::is_regular_file(command, error);
  const bool places_arguments = std::ranges::any_of(
      std::array{"$1", "${1", "$@", "$*"}, [&](const char* mark) { return command.find(mark) != std::string::npos; });
  const std::string line = command.substr(0, command.find_last_not_of(" \t\r\n") + 1);
  std::vector<std::string> words = {"sh", "-c", arguments.empty() || places_arguments ? line : line + R"( "$@")", "sh"};
  if (is_program) words = {"sh", "-c", R"("$0" "$@")", command};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

}  // namespace

int shell_status(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

Subprocess::Subprocess(const std::string& command, const std::vector<std::string>& arguments, bool is_silent) {
  constexpr int kCannotRun = 127;
  std::vector<std::string> words = words_for(command, arguments);
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (is_silent) {
    posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&streams, STDOUT_FILENO, STDERR_FILENO);
  }
  posix_spawnattr_t settings;
  posix_spawnattr_init(&settings);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&settings, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&settings, &signals);
  posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  if (posix_spawn(&pid_, "/bin/sh", &streams, &settings, pointers.data(), environ) != 0) status_ = kCannotRun;
  posix_spawnattr_destroy(&settings);
  posix_spawn_file_actions_destroy(&streams);
}

Subprocess::~Subprocess() {
  if (status()) return;
  kill(-pid_, SIGKILL);
  // One that is stuck in the kernel, as on a dead mount, must not hold us too.
  for (int tries = 0; tries < 100 && !status(); ++tries) usleep(1000);
}

std::optional<int> Subprocess::status() {
  if (int found = 0; !status_ && waitpid(pid_, &found, WNOHANG) == pid_) status_ = shell_status(found);
  return status_;
}

}  // namespace pausestack::sampler
