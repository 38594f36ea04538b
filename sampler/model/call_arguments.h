#pragma once

#include <optional>
#include <vector>

#include "sampler/model/system_call.h"

namespace pausestack::sampler {

// What the arguments of a blocked call refer to. A source copies that, and the resolver reads the copy.

struct MemoryRange {
  uint64_t address = 0;
  size_t size = 0;
};

/// Whether it waits for room, rather than for data.
bool is_write(const SystemCall& call);
/// Whether it is an fcntl that waits for a record lock.
bool locks_record(const SystemCall& call);
bool is_sleep(const SystemCall& call);
bool is_poll_or_select(const SystemCall& call);

/// The one descriptor that it reads, writes or locks.
std::optional<int> descriptor_of(const SystemCall& call);
/// The descriptor that it takes data from, if it moves that to another.
std::optional<int> source_of(const SystemCall& call);
/// All that it waits on, but for the members of an epoll.
std::vector<int> descriptors_of(const SystemCall& call, const unwind::Memory& memory);
/// The socket address that it connects to.
std::optional<MemoryRange> address_of(const SystemCall& call);
/// The path that it looks up, or room for one.
std::optional<MemoryRange> path_of(const SystemCall& call);
/// The timespec of a sleep.
uint64_t sleep_time_of(const SystemCall& call);

/// All that the resolver will want to read, but for a futex.
std::vector<MemoryRange> memory_of(const SystemCall& call);

/// So many of the descriptors of a poll or select are named.
inline constexpr size_t kMostNamedDescriptors = 6;

}  // namespace pausestack::sampler
