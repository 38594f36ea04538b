#pragma once

#include <cstdint>
#include <optional>

#include "unwind/base/memory.h"
#include "unwind/frames/step.h"

namespace pausestack::unwind::aarch64 {

inline constexpr unsigned kFirstCalleeSaved = 19;
inline constexpr unsigned kFp = 29;
inline constexpr unsigned kLr = 30;
inline constexpr unsigned kSp = 31;
inline constexpr unsigned kPc = 32;

inline constexpr unsigned kInstructionSize = 4;
inline constexpr uint32_t kSystemCall = 0xd4000001;  // svc #0
inline constexpr uint32_t kNop = 0xd503201f;
inline constexpr uint32_t kLandingPad = 0xd503245f;  // bti c

/// 0, which is no instruction, if it cannot be read.
uint32_t word_at(const Memory& code, uint64_t address);

/// What the instruction `word` at `address` does to the general registers and to the flow of control.
///
/// Capstone is not used for this: the release in Debian 12 knows neither the atomic instructions nor pointer
/// authentication, and its interface for this instruction set changes with each one after.
Step decode(uint32_t word, uint64_t address);

}  // namespace pausestack::unwind::aarch64
