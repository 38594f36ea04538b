#include "sampler/resolve/glibc_locks.h"

#include <elf.h>
#include <linux/futex.h>

#include <algorithm>
#include <array>

#include "sampler/model/mapping.h"

namespace pausestack::sampler {
namespace {

using report::WaitKind;

constexpr uint64_t kTidOffset = 0x2d0;  // In a thread's control block.
constexpr int kLockPi2 = 13;

// The futex call's own arguments.
struct Request {
  uint64_t address;
  int command;
  uint32_t expected;
  bool is_private;
};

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

template <typename T>
std::optional<T> read_object(const unwind::Memory& memory, uint64_t address) {
  std::array<uint8_t, sizeof(T)> bytes{};
  return memory.read(address, bytes) == sizeof(T) ? unwind::load<T>(bytes) : std::nullopt;
}

std::optional<FutexWait> as_mutex(const Request& request, const unwind::Memory& memory) {
  constexpr uint32_t kRobust = 16;
  constexpr uint32_t kInherit = 32;
  constexpr uint32_t kProtect = 64;
  constexpr uint32_t kShared = 128;
  constexpr uint32_t kKnownBits = 0x3f3;
  // The kernel itself keeps the owner of a priority-inheriting futex in the word.
  if (request.command == FUTEX_LOCK_PI || request.command == kLockPi2) {
    return FutexWait{.kind = WaitKind::kMutex, .address = request.address, .owner_address = request.address};
  }
  const auto mutex = read_object<Mutex>(memory, request.address);
  if (!mutex || (mutex->kind & ~kKnownBits) != 0 || (mutex->kind & kInherit) != 0 || mutex->users > kMaxTid ||
      request.is_private != ((mutex->kind & (kShared | kRobust)) == 0)) {
    return std::nullopt;
  }
  FutexWait wait{.kind = WaitKind::kMutex, .address = request.address, .owner_address = request.address};
  if ((mutex->kind & kRobust) != 0) return (request.expected & FUTEX_WAITERS) != 0 ? std::optional(wait) : std::nullopt;
  // glibc's inner locks wait on the value 2 as well, but are not followed by an owner and a count of users.
  const uint32_t state = (mutex->kind & kProtect) != 0 ? request.expected & 0x7ffffU : request.expected;
  if (state != 2 || mutex->previous != 0 || mutex->next != 0 || mutex->owner > kMaxTid) return std::nullopt;
  wait.owner_address = mutex->users > 0 ? request.address + offsetof(Mutex, owner) : 0;
  return wait;
}

std::optional<FutexWait> as_rwlock(const Request& request, const unwind::Memory& memory) {
  const uint64_t address = (request.address - offsetof(Rwlock, phase_futex)) & ~uint64_t{7};
  const auto lock = read_object<Rwlock>(memory, address);
  if (!lock || (request.expected != 2 && request.expected != 3) || lock->pad1 != 0 || lock->pad2 != 0 ||
      lock->shared != (request.is_private ? 0 : 1) || (lock->readers & 3U) == 0 || lock->phase_futex > 3 ||
      lock->writers_futex > 3 || lock->writer > kMaxTid) {
    return std::nullopt;
  }
  return FutexWait{.kind = WaitKind::kRwlock, .address = address, .owner_address = address + offsetof(Rwlock, writer)};
}

bool is_control_block(uint64_t address, const unwind::Memory& memory) {
  return memory.read_integer(address, 8) == address;
}

bool may_be_join(const Request& request) {
  return !request.is_private && request.expected != 0 && request.expected <= kMaxTid;
}

// A join waits for the kernel to clear the tid in the other thread's control block.
std::optional<FutexWait> as_join(const Request& request, const unwind::Memory& memory) {
  const uint64_t block = request.address - kTidOffset;
  if (!may_be_join(request) || !is_control_block(block, memory)) return std::nullopt;
  return FutexWait{.kind = WaitKind::kJoin, .address = block, .owner_address = request.address};
}

template <size_t kCounters>
std::optional<FutexWait> as_condition(const Request& request, const unwind::Memory& memory) {
  const uint64_t address = (request.address - offsetof(Condition<kCounters>, signals)) & ~uint64_t{7};
  const auto condition = read_object<Condition<kCounters>>(memory, address);
  if (!condition || request.command != FUTEX_WAIT_BITSET || request.is_private == ((condition->waiters & 1U) != 0))
    return std::nullopt;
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

std::optional<FutexWait> as_semaphore(const Request& request, const unwind::Memory& memory) {
  const auto semaphore = read_object<Semaphore>(memory, request.address);
  if (!semaphore || request.address % 8 != 0 || request.expected != 0 || semaphore->waiters - 1 > kMaxTid ||
      semaphore->shared != (request.is_private ? 0 : FUTEX_PRIVATE_FLAG)) {
    return std::nullopt;
  }
  return FutexWait{.kind = WaitKind::kSemaphore, .address = request.address};
}

std::optional<FutexWait> as_barrier(const Request& request, const unwind::Memory& memory) {
  const uint64_t address = request.address - offsetof(Barrier, round);
  const auto barrier = read_object<Barrier>(memory, address);
  if (!barrier || address % 8 != 0 || barrier->count - 1 > kMaxTid || request.expected % barrier->count != 0 ||
      barrier->entered - request.expected - 1 >= barrier->count ||
      barrier->shared != (request.is_private ? 0 : FUTEX_PRIVATE_FLAG)) {
    return std::nullopt;
  }
  return FutexWait{.kind = WaitKind::kBarrier, .address = address};
}

// The layouts above are those of x86-64.
bool has_known_layouts(const unwind::Architecture& architecture) { return architecture.elf_machine == EM_X86_64; }

Request request_of(const SystemCall& call) {
  return {call.arguments[0], call.integer(1) & FUTEX_CMD_MASK, static_cast<uint32_t>(call.arguments[2]),
          (call.integer(1) & FUTEX_PRIVATE_FLAG) != 0};
}

std::optional<FutexWait> recognise(const Request& request, uint64_t pc, const unwind::Architecture& architecture,
                                   const unwind::Memory& memory) {
  if (request.command == FUTEX_LOCK_PI || request.command == kLockPi2) return as_mutex(request, memory);
  // Rust, libstdc++'s atomics and home-made locks call syscall(), and what follows their word is anybody's data.
  if (!has_known_layouts(architecture) || architecture.instructions.is_generic_system_call(memory, pc))
    return std::nullopt;
  for (const auto as_object :
       {as_join, as_rwlock, as_condition<4>, as_condition<2>, as_barrier, as_mutex, as_semaphore}) {
    if (const std::optional<FutexWait> wait = as_object(request, memory)) return wait;
  }
  return std::nullopt;
}

// One read serves every layout. The page before the word's may be unmapped.
void copy_around(uint64_t word, const unwind::Memory& from, unwind::CopiedMemory& to) {
  constexpr uint64_t kReach = 48;
  for (const uint64_t before : {kReach, std::min(kReach, word % kSmallestPage)}) {
    unwind::Buffer bytes = from.read_buffer(word - before, before + kReach);
    if (bytes.size() > 0) return to.add(word - before, std::move(bytes));
  }
}

}  // namespace

FutexWait classify_futex(const SystemCall& call, uint64_t pc, const unwind::Architecture& architecture,
                         const unwind::Memory& copy) {
  const Request request = request_of(call);
  FutexWait wait = recognise(request, pc, architecture, copy).value_or(FutexWait{.address = request.address});
  wait.timed = call.arguments[3] != 0;
  wait.is_shared = !request.is_private;
  return wait;
}

std::optional<OwnerWord> GlibcLocks::copy_object(const SystemCall& call, uint64_t pc,
                                                 const unwind::Architecture& architecture, const unwind::Memory& from,
                                                 unwind::CopiedMemory& to) const {
  constexpr uint64_t kCodeBefore = 16;
  const Request request = request_of(call);
  copy_around(request.address, from, to);
  to.add(pc - kCodeBefore, from.read_buffer(pc - kCodeBefore, kCodeBefore));
  if (may_be_join(request)) to.add(request.address - kTidOffset, from.read_buffer(request.address - kTidOffset, 8));
  const FutexWait wait = classify_futex(call, pc, architecture, to);
  if (wait.owner_address == 0) return std::nullopt;
  return OwnerWord{wait.owner_address, wait.kind != WaitKind::kJoin};
}

std::optional<pid_t> GlibcLocks::owner_id(uint64_t thread_pointer, const unwind::Architecture& architecture,
                                          const unwind::Memory& memory) const {
  // Every C library has the block's own address in its first word. glibc has it in the third too.
  const bool is_glibc = has_known_layouts(architecture) && is_control_block(thread_pointer, memory) &&
                        memory.read_integer(thread_pointer + 16, 8) == thread_pointer;
  const pid_t id = is_glibc ? read_owner_id(memory, thread_pointer + kTidOffset) : 0;
  return id != 0 ? std::optional(id) : std::nullopt;
}

}  // namespace pausestack::sampler
