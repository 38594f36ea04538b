#include "sampler/resolve/glibc_locks.h"

#include <linux/futex.h>

namespace pausestack::sampler {
namespace {

using report::WaitKind;

struct Mutex {
  uint32_t lock, count, owner, users, kind, spins;
  uint64_t previous, next;
};

struct Rwlock {
  uint32_t readers, writers, phase_futex, writers_futex, pad1, pad2, writer, shared;
};

// A condition variable has two groups of waiters, each with a futex word. Up to glibc 2.40, and unless a distribution
// has taken over the later fix, it also counts the references to each.
template <size_t kCounters>
struct Condition {
  uint64_t sequence, group_start;
  std::array<uint32_t, kCounters> counters;
  uint32_t original_size, waiters;
  std::array<uint32_t, 2> signals;
};

struct Semaphore {
  uint32_t value, waiters, shared;
};

struct Barrier {
  uint32_t entered, round, count, shared, left;
};

// That of a stream, and of a few other things that the library may lock twice.
struct RecursiveLock {
  uint32_t lock, count;
  uint64_t owner;  // A control block.
};

std::optional<FutexWait> as_mutex(const FutexRequest& request, const unwind::Memory& memory) {
  constexpr uint32_t kRobust = 16;
  constexpr uint32_t kInherit = 32;
  constexpr uint32_t kProtect = 64;
  constexpr uint32_t kShared = 128;
  constexpr uint32_t kKnownBits = 0x3f3;
  const auto mutex = read_object<Mutex>(memory, request.address);
  if (!mutex || (mutex->kind & ~kKnownBits) != 0 || (mutex->kind & kInherit) != 0 || mutex->users > kMaxTid ||
      request.is_private != ((mutex->kind & (kShared | kRobust)) == 0)) {
    return std::nullopt;
  }
  FutexWait wait{.kind = WaitKind::kMutex, .address = request.address, .owner = OwnerWord{request.address, true}};
  if ((mutex->kind & kRobust) != 0) return (request.expected & FUTEX_WAITERS) != 0 ? std::optional(wait) : std::nullopt;
  // glibc's inner locks wait on the value 2 as well, but are not followed by an owner and a count of users.
  const uint32_t state = (mutex->kind & kProtect) != 0 ? request.expected & 0x7ffffU : request.expected;
  if (state != 2 || mutex->previous != 0 || mutex->next != 0 || mutex->owner > kMaxTid) return std::nullopt;
  wait.owner.reset();
  if (mutex->users > 0) wait.owner = {request.address + offsetof(Mutex, owner), true};
  return wait;
}

std::optional<FutexWait> as_rwlock(const FutexRequest& request, const unwind::Memory& memory) {
  const uint64_t address = (request.address - offsetof(Rwlock, phase_futex)) & ~uint64_t{7};
  const auto lock = read_object<Rwlock>(memory, address);
  if (!lock || (request.expected != 2 && request.expected != 3) || lock->pad1 != 0 || lock->pad2 != 0 ||
      lock->shared != (request.is_private ? 0 : 1) || (lock->readers & 3U) == 0 || lock->phase_futex > 3 ||
      lock->writers_futex > 3 || lock->writer > kMaxTid) {
    return std::nullopt;
  }
  return FutexWait{
      .kind = WaitKind::kRwlock, .address = address, .owner = OwnerWord{address + offsetof(Rwlock, writer), true}};
}

bool may_be_recursive_lock(const FutexRequest& request) {
  return request.command == FUTEX_WAIT && request.is_private && request.expected == 2 && request.address % 8 == 0;
}

std::optional<FutexWait> as_recursive_lock(const FutexRequest& request, const unwind::Memory& memory) {
  const auto lock = may_be_recursive_lock(request) ? read_object<RecursiveLock>(memory, request.address) : std::nullopt;
  if (!lock || lock->count > kMaxTid || !request.blocks->glibc_thread_id(lock->owner, memory)) return std::nullopt;
  return FutexWait{.kind = WaitKind::kMutex,
                   .address = request.address,
                   .owner = OwnerWord{request.address + offsetof(RecursiveLock, owner), true, request.blocks->glibc_id},
                   .may_be_stream = true};
}

// A join waits for the kernel to clear a word in the other thread's control block. Up to 2.42 that is its id. From 2.43
// on it is a state, among fields that have moved from release to release.
struct BlockRange {
  uint64_t first, last;
};
std::optional<BlockRange> joined_blocks(const FutexRequest& request) {
  constexpr uint32_t kJoinable = 2;
  constexpr uint64_t kFarthestState = 0x700;
  if (request.is_private || request.expected == 0 || request.expected > kMaxTid) return std::nullopt;
  const uint64_t nearest = (request.address - request.blocks->glibc_id) & -request.blocks->alignment;
  return BlockRange{
      request.expected > kJoinable ? nearest : (request.address - kFarthestState) & -request.blocks->alignment,
      nearest};
}

std::optional<FutexWait> as_join(const FutexRequest& request, const unwind::Memory& memory) {
  const std::optional<BlockRange> range = joined_blocks(request);
  if (!range) return std::nullopt;
  for (uint64_t distance = 0; distance <= range->last - range->first; distance += request.blocks->alignment) {
    const uint64_t block = range->last - distance;
    const std::optional<OwnerWord> id = request.blocks->glibc_thread_id(block, memory);
    if (id) return FutexWait{.kind = WaitKind::kJoin, .address = block, .owner = id};
  }
  return std::nullopt;
}

template <size_t kCounters>
std::optional<FutexWait> as_condition(const FutexRequest& request, const unwind::Memory& memory) {
  const uint64_t address = (request.address - offsetof(Condition<kCounters>, signals)) & ~uint64_t{7};
  const auto condition = read_object<Condition<kCounters>>(memory, address);
  // Up to 2.32, a wait without a timeout is a plain one.
  const bool is_wait = request.command == FUTEX_WAIT_BITSET || (request.command == FUTEX_WAIT && kCounters == 4);
  if (!condition || !is_wait || request.is_private == ((condition->waiters & 1U) != 0)) return std::nullopt;
  const uint32_t waiters = condition->waiters >> 3U;
  const bool counts_references = kCounters == 4;
  const uint64_t arrivals = condition->sequence / 2;
  const uint64_t group_start = counts_references ? condition->group_start / 2 : condition->group_start;
  const uint32_t in_group = counts_references ? condition->counters.at(request.address % 8 / 4) / 2 : 1;
  if (in_group == 0 || in_group > waiters || waiters > kMaxTid || waiters > arrivals || group_start >= arrivals ||
      arrivals >> 48U != 0 || (counts_references ? request.expected != 0 : request.expected > arrivals)) {
    return std::nullopt;
  }
  return FutexWait{.kind = WaitKind::kCondition, .address = address};
}

std::optional<FutexWait> as_semaphore(const FutexRequest& request, const unwind::Memory& memory) {
  const auto semaphore = read_object<Semaphore>(memory, request.address);
  if (!semaphore || request.address % 8 != 0 || request.expected != 0 || semaphore->waiters - 1 > kMaxTid ||
      semaphore->shared != (request.is_private ? 0 : FUTEX_PRIVATE_FLAG)) {
    return std::nullopt;
  }
  return FutexWait{.kind = WaitKind::kSemaphore, .address = request.address};
}

std::optional<FutexWait> as_barrier(const FutexRequest& request, const unwind::Memory& memory) {
  const uint64_t address = request.address - offsetof(Barrier, round);
  const auto barrier = read_object<Barrier>(memory, address);
  if (!barrier || address % 8 != 0 || barrier->count - 1 > kMaxTid || request.expected % barrier->count != 0 ||
      barrier->entered - request.expected - 1 >= barrier->count ||
      barrier->shared != (request.is_private ? 0 : FUTEX_PRIVATE_FLAG)) {
    return std::nullopt;
  }
  return FutexWait{.kind = WaitKind::kBarrier, .address = address};
}

}  // namespace

std::optional<FutexWait> recognise_glibc_object(const FutexRequest& request, const unwind::Memory& memory) {
  for (const auto as_object :
       {as_join, as_recursive_lock, as_rwlock, as_condition<4>, as_condition<2>, as_barrier, as_mutex, as_semaphore}) {
    if (const std::optional<FutexWait> wait = as_object(request, memory)) return wait;
  }
  return std::nullopt;
}

void copy_glibc_thread(const FutexRequest& request, const unwind::Memory& from, unwind::CopiedMemory& to) {
  const auto copy_blocks = [&](uint64_t first, uint64_t last) {
    to.add(first, from.read_buffer(first, last - first + request.blocks->glibc_head_size()));
  };
  if (const std::optional<BlockRange> range = joined_blocks(request)) copy_blocks(range->first, range->last);
  const auto lock = may_be_recursive_lock(request) ? read_object<RecursiveLock>(to, request.address) : std::nullopt;
  // A mutex has an owner and a count of users there, which would read as an address that is not aligned, or is small.
  if (lock && lock->owner % request.blocks->alignment == 0 && lock->owner > kMaxTid)
    copy_blocks(lock->owner, lock->owner);
}

}  // namespace pausestack::sampler
