#pragma once

#include <string>

#include "tests/support/product.h"

namespace pausestack::test {

/// For a target that may dump core, with small stacks so that the file is small.
Setup dumping_core();

/// Whether the kernel writes core files into a process's own folder, and so into the scratch directory.
bool kernel_writes_cores();

/// Each leaves the core file in the scratch directory under `name`, and returns that.
std::string make_gcore(pid_t pid, const std::string& name = "the.core");
/// Sends the signal, and waits for the target to die of it or to crash by itself.
std::string make_kernel_core(Child& target, int signal, const std::string& name = "the.core");

/// Throws if there is none.
Json thread_with_id(const Json& dump, const Json& tid);

}  // namespace pausestack::test

#define SKIP_UNLESS_KERNEL_WRITES_CORES() \
  if (!kernel_writes_cores()) GTEST_SKIP() << "needs a plain name in /proc/sys/kernel/core_pattern"
