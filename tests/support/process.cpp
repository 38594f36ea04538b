#include "tests/support/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>
#include <utility>

#include "sampler/os/proc_file.h"
#include "sampler/os/stat.h"
#include "tests/support/programs.h"

namespace pausestack::test {
namespace {

using namespace std::chrono_literals;

// A test that waits for a file must not find the one that an earlier test left.
class ScratchDirectory : public testing::EmptyTestEventListener {
 public:
  const std::filesystem::path& path() {
    if (path_.empty()) {
      std::string name = "/tmp/pausestack-test-XXXXXX";
      path_ = mkdtemp(name.data());
      std::filesystem::permissions(path_, std::filesystem::perms::all);
    }
    return path_;
  }

  // A rare failure is best explained by its recording.
  void OnTestEnd(const testing::TestInfo& test) override {
    const std::filesystem::path used = std::exchange(path_, {});
    if (test.result()->Failed() && !used.empty()) return fmt::print("Its files are kept in {}\n", used.string());
    std::error_code ignored;
    std::filesystem::remove_all(used, ignored);
  }

 private:
  std::filesystem::path path_;
};

ScratchDirectory* const kScratch = [] {
  auto* const directory = new ScratchDirectory;
  testing::UnitTest::GetInstance()->listeners().Append(directory);
  return directory;
}();

unwind::FileDescriptor memory_file(const std::string& text = {}) {
  unwind::FileDescriptor file(memfd_create("stream", MFD_CLOEXEC));
  if (pwrite(file.get(), text.data(), text.size(), 0) < 0) throw std::runtime_error("cannot make a file in memory");
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string contents(const unwind::FileDescriptor& file) {
  return read_text(fmt::format("/proc/self/fd/{}", file.get()));
}

[[noreturn]] void become(Arguments& command, Setup setup) {
  constexpr uid_t kNobody = 65534;
  setpgid(0, 0);
  for (const int signal : {SIGINT, SIGQUIT, SIGPIPE, SIGTSTP}) std::signal(signal, SIG_DFL);
  unsetenv("SUDO_UID");
  for (std::string& entry : setup.environment) putenv(entry.data());
  if (chdir(scratch().c_str()) != 0) _exit(126);
  if (setup.before_exec) setup.before_exec();
  if (setup.unprivileged && geteuid() == 0 &&
      (setgroups(0, nullptr) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0))
    _exit(126);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::vector<char*> arguments;
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  perror(arguments[0]);
  _exit(127);
}

}  // namespace

const std::filesystem::path& scratch() { return kScratch->path(); }

std::string read_text(const std::filesystem::path& path) { return sampler::read_file(scratch() / path).value_or(""); }

void write_text(const std::filesystem::path& path, const std::string& text) {
  std::ofstream(scratch() / path, std::ios::binary) << text;
}

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

Child::Child(Arguments command, const Setup& setup) : out_(memory_file()), err_(memory_file()) {
  require_programs_in(command);
  const unwind::FileDescriptor in = memory_file(setup.input);
  scratch();
  pid_ = fork();
  if (pid_ == 0) {
    dup2(in.get(), STDIN_FILENO);
    dup2(out_.get(), STDOUT_FILENO);
    dup2(err_.get(), STDERR_FILENO);
    become(command, setup);
  }
  setpgid(pid_, pid_);
}

Child::~Child() {
  kill(-pid_, SIGKILL);
  if (!is_reaped_) waitpid(pid_, nullptr, 0);
}

std::string Child::out() const { return contents(out_); }

void Child::signal(int number) const { kill(pid_, number); }

void Child::wait_for_output(const std::string& text) const {
  if (!eventually([&] { return out().find(text) != std::string::npos; })) {
    throw std::runtime_error(fmt::format("never printed '{}', but: {}{}", text, out(), contents(err_)));
  }
}

Result Child::wait() {
  int status = 0;
  is_reaped_ = eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }, 200s);
  if (!is_reaped_) throw std::runtime_error("never ended: " + contents(err_));
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), contents(err_)};
}

Setup refusing(uint32_t system_call) {
  return {.before_exec = [system_call] {
    std::array<sock_filter, 4> rules = {
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{rules.size(), rules.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  }};
}

Result run(const Arguments& command, const Setup& setup) { return Child(command, setup).wait(); }

std::string shell(const std::string& line) {
  const Result result = run({"bash", "-e", "-o", "pipefail", "-c", line});
  if (result.status != 0)
    throw std::runtime_error(fmt::format("`{}` gave {}: {}{}", line, result.status, result.out, result.err));
  return result.out;
}

std::string thread_states(pid_t pid) {
  std::string states;
  for (const pid_t tid : sampler::list_numbers(sampler::open_directory(sampler::proc_path(pid, "task")))) {
    if (const auto stat = sampler::read_stat(tid)) states += stat->state;
  }
  return states;
}

void wait_until_asleep(pid_t pid) {
  int quiet = 0;
  if (!eventually([&] { return (quiet = thread_states(pid).find('R') == std::string::npos ? quiet + 1 : 0) >= 10; })) {
    throw std::runtime_error("never came to rest: " + thread_states(pid));
  }
}

}  // namespace pausestack::test
