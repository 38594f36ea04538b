#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "unwind/elf/elf_file.h"
#include "unwind/walk/raw_stack.h"

namespace pausestack::unwind {

/// The file that the code at an address is from. Null for code without one, and nothing where there is no code.
using FileAtAddress = std::function<std::optional<const ElfFile*>(uint64_t address)>;

/// Walks the live stack of `tid` with libunwind-ptrace. The calling thread must be holding it in a ptrace stop.
RawStack walk_with_libunwind(pid_t tid, const FileAtAddress& file_at);

}  // namespace pausestack::unwind
