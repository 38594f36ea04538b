#include "sampler/resolve/musl_locks.h"

#include <linux/futex.h>

namespace pausestack::sampler {
namespace {

using report::WaitKind;

constexpr uint32_t kHasWaiters = 0x80000000;

struct MuslMutex {
  uint32_t type, lock, waiters, unused1, unused2, count;
  uint64_t previous, next;
};

// A semaphore, whose flag says that it is private, or an rwlock, whose flag says that it is not.
struct MuslCounter {
  uint32_t value, waiters, flag;
};

// A thread that waits on a condition variable sleeps on a word of its own.
struct MuslWaiter {
  uint32_t state, barrier;
};

std::optional<FutexWait> as_musl_join(const FutexRequest& request, const unwind::Memory& memory) {
  constexpr uint64_t kStateAfterId = 8;
  const uint64_t block = request.address - kStateAfterId - request.blocks->musl_id;
  const std::optional<OwnerWord> id = request.blocks->musl_thread_id(block, memory);
  if (request.expected - 1 > 1 || !id) return std::nullopt;
  return FutexWait{.kind = WaitKind::kJoin, .address = block, .owner = id};
}

// A plain mutex records no owner. Any other has its id in the futex word, and is on that thread's list.
std::optional<FutexWait> as_musl_mutex(const FutexRequest& request, const unwind::Memory& memory) {
  constexpr uint32_t kKindBits = 15;
  constexpr uint32_t kBusy = 16;
  const uint64_t address = request.address - offsetof(MuslMutex, lock);
  const auto mutex = read_object<MuslMutex>(memory, address);
  if (!mutex || address % 8 != 0 || (request.expected & kHasWaiters) == 0 || mutex->waiters > kMaxTid ||
      (mutex->type & ~kKindBits) != (request.is_private ? 0 : FUTEX_PRIVATE_FLAG)) {
    return std::nullopt;
  }
  FutexWait wait{.kind = WaitKind::kMutex, .address = address};
  if ((mutex->type & kKindBits) == 0)
    return request.expected == (kHasWaiters | kBusy) ? std::optional(wait) : std::nullopt;
  wait.owner = {request.address, true};
  return mutex->previous != 0 && mutex->next != 0 && mutex->waiters > 0 ? std::optional(wait) : std::nullopt;
}

std::optional<FutexWait> as_musl_stream(const FutexRequest& request, const unwind::Memory& memory) {
  constexpr uint32_t kMayHaveWaiters = 0x40000000;
  constexpr uint64_t kDescriptorBefore = 20;
  if (request.expected - kMayHaveWaiters - 1 > kMaxTid || request.address % 8 != 4) return std::nullopt;
  return FutexWait{.kind = WaitKind::kMutex,
                   .address = request.address,
                   .owner = OwnerWord{request.address, true},
                   .may_be_stream = true,
                   .stream_fd = read_object<int>(memory, request.address - kDescriptorBefore)};
}

// The library's inner locks have the same bit, and nothing after their word.
std::optional<FutexWait> as_musl_counter(const FutexRequest& request, const unwind::Memory& memory) {
  const auto counter = read_object<MuslCounter>(memory, request.address);
  if (!counter || (request.expected & kHasWaiters) == 0) return std::nullopt;
  FutexWait wait{.kind = WaitKind::kMutex, .address = request.address};
  if (counter->waiters - 1 > kMaxTid || (counter->flag & ~FUTEX_PRIVATE_FLAG) != 0) return wait;
  wait.kind = request.is_private == (counter->flag != 0) ? WaitKind::kSemaphore : WaitKind::kRwlock;
  return wait;
}

std::optional<FutexWait> as_musl_condition(const FutexRequest& request, const unwind::Memory& memory) {
  const auto waiter = read_object<MuslWaiter>(memory, request.address - offsetof(MuslWaiter, barrier));
  if (!waiter || request.expected != 2 || !request.is_private || request.address % 8 != 4 || waiter->state > 2)
    return std::nullopt;
  return FutexWait{.kind = WaitKind::kCondition};
}

}  // namespace

std::optional<FutexWait> recognise_musl_object(const FutexRequest& request, const unwind::Memory& memory) {
  if (request.command != FUTEX_WAIT) return std::nullopt;
  for (const auto as_object : {as_musl_join, as_musl_mutex, as_musl_stream, as_musl_counter, as_musl_condition}) {
    if (const std::optional<FutexWait> wait = as_object(request, memory)) return wait;
  }
  return std::nullopt;
}

}  // namespace pausestack::sampler
