#include "sampler/os/system_call.h"

#include <seccomp.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "sampler/os/fields.h"

namespace pausestack::sampler {
namespace {

constexpr int kCallCount = 512;

std::vector<std::string> list_names(uint32_t architecture) {
  std::vector<std::string> names;
  for (int number = 0; number < kCallCount; ++number) {
    const std::unique_ptr<char, decltype(&std::free)> known(seccomp_syscall_resolve_num_arch(architecture, number),
                                                            std::free);
    std::string name = known ? known.get() : "syscall_" + std::to_string(number);
    if (name == "fcntl64" || name == "sendfile64") name.resize(name.size() - 2);
    if (name == "_newselect") name = "select";
    if (name == "waitpid") name = "wait4";
    names.push_back(name.substr(0, name.find("_time64")));
  }
  return names;
}

}  // namespace

bool SystemCall::is_any(std::initializer_list<std::string_view> names) const {
  return std::ranges::find(names, name) != names.end();
}

std::string_view system_call_name(const unwind::Architecture& architecture, int64_t number) {
  if (number < 0 || number >= kCallCount) return "unknown";
  if (architecture.is_64_bit()) {
    static const std::vector<std::string> kNames = list_names(SCMP_ARCH_X86_64);
    return kNames[number];
  }
  static const std::vector<std::string> kNames = list_names(SCMP_ARCH_X86);
  return kNames[number];
}

const std::array<unsigned, 6>& argument_registers(const unwind::Architecture& architecture) {
  static constexpr std::array<unsigned, 6> kAmd64 = {5, 4, 1, 10, 8, 9};  // rdi rsi rdx r10 r8 r9
  static constexpr std::array<unsigned, 6> kI386 = {3, 1, 2, 6, 7, 5};    // ebx ecx edx esi edi ebp
  return architecture.is_64_bit() ? kAmd64 : kI386;
}

std::optional<BlockedState> parse_syscall_file(std::string_view text, const unwind::Architecture& architecture) {
  if (text.empty() || text.starts_with("running")) return std::nullopt;
  Fields fields(text);
  BlockedState state;
  if (const auto number = fields.number<int64_t>(); number >= 0) {
    state.call = {system_call_name(architecture, number)};
    for (uint64_t& argument : state.call->arguments) argument = architecture.truncate(fields.number(16));
  }
  state.sp = fields.number(16);
  state.pc = fields.number(16);
  return state;
}

}  // namespace pausestack::sampler
