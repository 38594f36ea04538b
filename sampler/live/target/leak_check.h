#pragma once

// LeakSanitizer, which is also part of AddressSanitizer, attaches to the program's own threads from a helper process.
// If we hold one at that instant, the program dies with a fatal error.
#include <sys/types.h>

#include "sampler/os/stat.h"
#include "unwind/elf/elf_file.h"

namespace pausestack::sampler {

/// Whether the sanitizer is linked into a program.
bool contains_leak_checker(const unwind::ElfFile& executable);

/// Unlike a forked child, the helper sends no signal when it ends.
inline bool is_leak_helper(const Stat& stat) { return stat.exit_signal == 0; }
/// Whether this thread has started the helper, which is still alive.
bool is_checking_for_leaks(pid_t pid, pid_t tid);

}  // namespace pausestack::sampler
