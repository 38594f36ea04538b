#include "sampler/live/pause/refusal.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <unistd.h>

#include "sampler/live/pause/host_registers.h"
#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"
#include "sampler/os/status.h"

namespace pausestack::sampler {

bool is_unreadable_32_bit(const Stat& stat) {
  const bool is_32_bit = stat.image.stack_start != 0 && stat.image.stack_start <= UINT32_MAX;
  return is_32_bit && !host_registers().reads_32_bit_programs();
}

std::string explain_refusal(const AccessFacts& facts) {
  if (facts.yama_scope >= 3)
    return "kernel.yama.ptrace_scope is 3, which forbids ptrace to everyone until the next boot";
  if (facts.has_ptrace_capability) {
    return "it is outside our user namespace, or a security module or seccomp forbids ptrace. Run pausestack as root "
           "on the host";
  }
  if (facts.our_uid == 0) {
    return "we are root without CAP_SYS_PTRACE, as is usual in a container. Start the container with "
           "--cap-add=SYS_PTRACE, or run pausestack on the host";
  }
  if (facts.our_uid != facts.their_uid) {
    return fmt::format("it belongs to another user (uid {}). Run pausestack as that user, or with sudo",
                       facts.their_uid);
  }
  if (facts.yama_scope > 0) {
    return fmt::format(
        "Yama forbids it (kernel.yama.ptrace_scope is {}). Use sudo, {}or set `sysctl kernel.yama.ptrace_scope=0`",
        facts.yama_scope, facts.yama_scope == 1 ? "start the program with `pausestack -- COMMAND`, " : "");
  }
  return "it is not dumpable, as after setuid or prctl(PR_SET_DUMPABLE), or a security module forbids it. Use sudo";
}

std::string explain_refusal(pid_t pid) {
  if (is_unreadable_32_bit(read_stat(pid).value_or(Stat())))
    return "it is a 32-bit program, which pausestack cannot read on this kind of processor. Try gdb";
  const uint64_t capabilities = read_status(getpid()).value_or(Status()).capabilities;
  return explain_refusal({geteuid(), read_status(pid).value_or(Status()).uid,
                          ((capabilities >> CAP_SYS_PTRACE) & 1U) != 0,
                          Fields::parse<int>(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or(""))});
}

}  // namespace pausestack::sampler
