#include "tests/support/cores.h"

#include <fmt/format.h>
#include <sys/resource.h>

namespace pausestack::test {

Setup dumping_core() {
  return {.before_exec = [] {
    rlimit limit{};
    getrlimit(RLIMIT_CORE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_CORE, &limit);
    limit = {256 << 10, 256 << 10};
    setrlimit(RLIMIT_STACK, &limit);
    setenv("MALLOC_ARENA_MAX", "1", 1);
  }};
}

bool kernel_writes_cores() {
  const std::string pattern = read_text("/proc/sys/kernel/core_pattern");
  rlimit limit{};
  getrlimit(RLIMIT_CORE, &limit);
  return pattern.starts_with("core") && pattern.find('/') == std::string::npos && limit.rlim_max == RLIM_INFINITY;
}

std::string make_gcore(pid_t pid, const std::string& name) {
  shell(fmt::format(
      "gdb -nx -batch --readnever -iex 'set auto-load off' -iex 'set debuginfod enabled off' -p {} -ex 'gcore {}'", pid,
      name));
  return name;
}

std::string make_kernel_core(Child& target, int signal, const std::string& name) {
  target.signal(signal);
  target.wait();
  shell("mv core* " + name);
  return name;
}

Json thread_with_id(const Json& dump, const Json& tid) {
  for (const Json& thread : dump["threads"]) {
    if (thread["tid"] == tid) return thread;
  }
  throw std::runtime_error("no thread " + tid.dump());
}

}  // namespace pausestack::test
