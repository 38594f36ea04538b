#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "unwind/base/architecture.h"

namespace pausestack::sampler {

struct SystemCall {
  std::string_view name;  ///< Lives as long as the program.
  std::array<uint64_t, 6> arguments{};

  [[nodiscard]] int integer(size_t index) const { return static_cast<int>(arguments.at(index)); }
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> names) const;
};

/// The name that x86-64 has for the call, so "futex" for i386's futex_time64 too.
std::string_view system_call_name(const unwind::Architecture& architecture, int64_t number);

/// The DWARF numbers of the registers that hold a call's arguments.
const std::array<unsigned, 6>& argument_registers(const unwind::Architecture& architecture);

/// /proc/PID/task/TID/syscall for a thread that is not running.
struct BlockedState {
  std::optional<SystemCall> call;  ///< Nothing in a page fault, or when it was stopped in its own code.
  uint64_t sp = 0, pc = 0;
};

/// Nothing if the thread is running.
std::optional<BlockedState> parse_syscall_file(std::string_view text, const unwind::Architecture& architecture);

}  // namespace pausestack::sampler
