#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "unwind/frames/instruction_set.h"

namespace pausestack::sampler {

struct SystemCall {
  std::string_view name;  ///< Lives as long as the program.
  std::array<uint64_t, 6> arguments{};

  [[nodiscard]] int integer(size_t index) const { return static_cast<int>(arguments.at(index)); }
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> names) const;
};

/// The name that 64-bit systems have for the call, so "futex" for futex_time64 too.
std::string_view system_call_name(const unwind::Architecture& architecture, int64_t number);

/// Where a thread that is not running has left its own code.
struct WaitPoint {
  std::optional<SystemCall> call;  ///< Nothing in a page fault, or when it was stopped in its own code.
  uint64_t sp = 0, pc = 0;
  std::optional<uint64_t> number;  ///< Of the call, as the program gave it.
};

/// As a descriptor it is -1, and as a pointer it leads nowhere.
inline constexpr uint64_t kLostArgument = UINT64_MAX;

/// A call that a stopped thread is on its way out of.
struct CallExit {
  SystemCall call;
  int64_t result = 0;              ///< What the stop has made of it.
  bool has_first_argument = true;  ///< Where the result goes in the same register, it is kLostArgument until recovered.
};

/// Nothing if the thread was stopped outside any call.
std::optional<CallExit> call_exit_of(const unwind::SavedRegisters& registers, const unwind::Architecture& architecture,
                                     const unwind::Memory& code);

/// The call that a sleep or poll was in before a stop turned it into restart_syscall. Other calls come back unchanged.
SystemCall see_through_restart(const SystemCall& call, uint64_t pc, const unwind::Architecture& architecture,
                               const unwind::Memory& memory);

}  // namespace pausestack::sampler
