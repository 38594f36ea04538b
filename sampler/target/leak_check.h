#pragma once

// LeakSanitizer, which is also part of AddressSanitizer, attaches to the program's own threads from a helper process.
// If we hold one at that instant, the program dies with a fatal error.
#include <sys/types.h>

#include <string_view>

#include "sampler/os/stat.h"
#include "unwind/module.h"

namespace pausestack::sampler {

/// Whether this is the path of the sanitizer's shared library.
bool is_leak_checker(std::string_view path);
/// Whether the sanitizer is linked into a program.
bool contains_leak_checker(const unwind::Module& executable);

/// Unlike a forked child, the helper sends no signal when it ends.
inline bool is_leak_helper(const Stat& stat) { return stat.exit_signal == 0; }
/// Whether this thread has started the helper, which is still alive.
bool is_checking_for_leaks(pid_t pid, pid_t tid);

}  // namespace pausestack::sampler
