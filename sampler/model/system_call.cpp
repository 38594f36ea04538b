#include "sampler/model/system_call.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <seccomp.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace pausestack::sampler {
namespace {

constexpr int kCallCount = 512;

std::vector<std::string> list_names(uint32_t token) {
  std::vector<std::string> names;
  for (int number = 0; number < kCallCount; ++number) {
    const std::unique_ptr<char, decltype(&std::free)> known(seccomp_syscall_resolve_num_arch(token, number), std::free);
    std::string name = known ? known.get() : "syscall_" + std::to_string(number);
    if (name == "fcntl64" || name == "sendfile64") name.resize(name.size() - 2);
    if (name == "_newselect") name = "select";
    if (name == "waitpid") name = "wait4";
    names.push_back(name.substr(0, name.find("_time64")));
  }
  return names;
}

const std::vector<std::string>& names_of(const unwind::Architecture& architecture) {
  static std::mutex mutex;
  static std::map<uint32_t, std::vector<std::string>> tables;
  // libseccomp knows an architecture by the kernel's audit number for it.
  const uint32_t token =
      architecture.elf_machine | __AUDIT_ARCH_LE | (architecture.has_64_bit_words() ? __AUDIT_ARCH_64BIT : 0);
  const std::lock_guard lock(mutex);
  std::vector<std::string>& names = tables[token];
  if (names.empty()) names = list_names(token);
  return names;
}

// musl, and glibc from 2.41 on, make all cancellable calls in one routine. It is given zeros for the arguments that a
// call does not have, and that tells apart the four that are ever restarted so.
std::string_view name_by_arguments(const SystemCall& call, const unwind::Memory& memory) {
  const auto is_pointer = [&](size_t index) { return memory.read_integer(call.arguments.at(index), 4).has_value(); };
  const auto are_zero_from = [&](size_t index) {
    return std::ranges::all_of(std::span(call.arguments).subspan(index), [](uint64_t word) { return word == 0; });
  };
  const int command = call.integer(1) & FUTEX_CMD_MASK;
  if (is_pointer(0) && is_pointer(3) && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)) return "futex";
  if (!is_pointer(0) && call.arguments[1] == 0 && is_pointer(2) && are_zero_from(4)) return "clock_nanosleep";
  if (is_pointer(0) && are_zero_from(2)) return "nanosleep";
  return call.arguments[2] != 0 && are_zero_from(3) ? "poll" : call.name;
}

}  // namespace

bool SystemCall::is_any(std::initializer_list<std::string_view> names) const {
  return std::ranges::find(names, name) != names.end();
}

std::string_view system_call_name(const unwind::Architecture& architecture, int64_t number) {
  if (number < 0 || number >= kCallCount) return "unknown";
  // A thread nearly always asks about the architecture that it asked about last, and then needs no lock.
  thread_local const unwind::Architecture* last = nullptr;
  thread_local const std::vector<std::string>* names = nullptr;
  if (last != &architecture) names = &names_of(architecture);
  last = &architecture;
  return (*names)[number];
}

std::optional<CallExit> call_exit_of(const unwind::SavedRegisters& registers, const unwind::Architecture& architecture,
                                     const unwind::Memory& code) {
  const auto value_of = [&](unsigned reg) { return registers.general.get(reg).value_or(0); };
  CallExit exit{.result = architecture.as_signed(value_of(architecture.result_register))};
  for (size_t i = 0; i < exit.call.arguments.size(); ++i)
    exit.call.arguments[i] = value_of(architecture.system_call_arguments[i]);
  if (!architecture.system_call_number) {
    if (!registers.system_call) return std::nullopt;
    exit.call.name = system_call_name(architecture, *registers.system_call);
    return exit;
  }

  // The kernel has already set the thread back to make the call again, or has given it the result.
  const auto number = static_cast<int32_t>(value_of(*architecture.system_call_number));
  const uint64_t pc = value_of(architecture.program_counter);
  exit.call.name = system_call_name(architecture, number);
  if (architecture.instructions.is_system_call(code, pc)) {
    exit.result = number;
    return exit;
  }
  if (!architecture.instructions.is_system_call(code, pc - architecture.system_call_size)) return std::nullopt;
  exit.call.arguments[0] = kLostArgument;
  exit.has_first_argument = false;
  return exit;
}

// The arguments are still in their registers, and the number is mostly in the code before the call.
SystemCall see_through_restart(const SystemCall& call, uint64_t pc, const unwind::Architecture& architecture,
                               const unwind::Memory& memory) {
  if (call.name != "restart_syscall") return call;
  for (const uint32_t number : architecture.instructions.system_call_numbers(memory, pc)) {
    const SystemCall original{system_call_name(architecture, number), call.arguments};
    if (original.is_any({"nanosleep", "clock_nanosleep", "poll", "futex"})) return original;
  }
  return {name_by_arguments(call, memory), call.arguments};
}

}  // namespace pausestack::sampler
