#include "sampler/capture/stack_copy.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "sampler/os/process_memory.h"

namespace pausestack::sampler {
namespace {

constexpr uint64_t kRedZone = 128;
constexpr uint64_t kPageSize = 4096;
constexpr uint64_t kLargestGuard = 1 << 20;
constexpr uint64_t kLeastOpenCopy = 64 << 10;
constexpr uint64_t kMostOpenCopy = 8 << 20;
constexpr uint64_t kSignalFrameReach = 256 << 10;
constexpr int kMaxStacks = 3;

// A stack in the heap, as coroutines have, shows no top. Twice what any walk has needed is taken, or at first plenty.
uint64_t open_ended_size(const StackCopyRequest& request) {
  const uint64_t needed = request.image.program()->deepest_stack;
  if (needed > 0) return std::clamp<uint64_t>(2 * needed, kLeastOpenCopy, kMaxStackCopy);
  return std::clamp<uint64_t>(kMaxStackCopy / request.thread_count, kLeastOpenCopy, kMostOpenCopy);
}

// Go's stacks lie in its heap. The running goroutine is just below the thread pointer, and starts with its stack's
// bounds. Those of one that has been left for the system stack are not to be had.
uint64_t goroutine_size(const StackCopyRequest& request, uint64_t sp) {
  constexpr uint64_t kMostUnbounded = 256 << 10;
  const uint64_t goroutine = request.memory.read_integer(request.thread_pointer - 8, 8).value_or(0);
  const auto bounds = unwind::load<std::array<uint64_t, 2>>(request.memory.read_buffer(goroutine, 16).bytes());
  if (bounds && sp >= bounds->front() && sp < bounds->back()) return bounds->back() - sp + kRedZone;
  const bool is_first = request.image.program()->deepest_stack == 0;
  return is_first ? kMostUnbounded : open_ended_size(request);
}

uint64_t size_above(const StackCopyRequest& request, uint64_t sp) {
  const std::vector<Mapping>& mappings = request.image.mappings();
  const Mapping* mapping = mapping_from(mappings, sp);
  // The main stack may have grown since the map was read.
  if (mapping != nullptr && mapping->path == "[stack]" &&
      (sp >= mapping->start || mapping->start - sp < kMaxStackCopy)) {
    const uint64_t start = request.image.stack_start();
    return (start > sp && start < mapping->end ? start : mapping->end) - sp;
  }
  if (mapping == nullptr || sp < mapping->start || !mapping->writable) return open_ended_size(request);
  const Mapping* below = mapping == mappings.data() ? nullptr : mapping - 1;
  const bool has_guard = below != nullptr && !below->readable && below->end == mapping->start &&
                         below->end - below->start <= kLargestGuard;
  const bool is_held_goroutine = request.image.program()->is_go() && request.thread_pointer != 0;
  if (!has_guard)
    return std::min(mapping->end - sp, is_held_goroutine ? goroutine_size(request, sp) : open_ended_size(request));
  // A thread's control block lies just above its stack.
  return (request.thread_pointer > sp && request.thread_pointer < mapping->end ? request.thread_pointer
                                                                               : mapping->end) -
         sp;
}

// If sp is on an alternate signal stack, the kernel's frame there says so, and where the thread was before.
std::optional<uint64_t> interrupted_sp(const unwind::CopiedMemory& copy, uint64_t sp) {
  struct Context {
    uint64_t flags, link, stack, stack_flags, stack_size;
    std::array<uint64_t, 15> registers;
    uint64_t sp;
  };
  const uint64_t first = (sp + 15) & ~uint64_t{15};
  const unwind::Bytes bytes = unwind::slice(copy.from(first), 0, kSignalFrameReach);
  for (size_t offset = 0; offset + sizeof(Context) <= bytes.size(); offset += 16) {
    // The flags of a real frame always have UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS.
    if ((unwind::load<uint64_t>(bytes, offset).value_or(0) | 1U) != 7) continue;
    const Context context = unwind::load<Context>(bytes, offset).value_or(Context());
    const bool holds_frame =
        sp - context.stack < context.stack_size && first + offset - context.stack < context.stack_size;
    if (context.link == 0 && holds_frame && context.sp - context.stack >= context.stack_size) return context.sp;
  }
  return std::nullopt;
}

// A plain i386 signal frame does not say which stack it is on. It is known by its segment registers.
std::optional<uint64_t> interrupted_sp_i386(const unwind::CopiedMemory& copy, uint64_t sp) {
  struct Context {
    uint32_t gs, fs, es, ds, di, si, bp, sp, bx, dx, cx, ax, trap, error, ip, cs, flags, sp_again, ss;
  };
  constexpr uint16_t kCodeSegment = 0x23;
  constexpr uint16_t kDataSegment = 0x2b;
  const unwind::Bytes bytes = unwind::slice(copy.from(sp & ~uint64_t{3}), 0, kSignalFrameReach);
  for (size_t offset = 0; offset + sizeof(Context) <= bytes.size(); offset += 4) {
    if (unwind::load<uint16_t>(bytes, offset + offsetof(Context, cs)) != kCodeSegment) continue;
    const Context context = unwind::load<Context>(bytes, offset).value_or(Context());
    if (static_cast<uint16_t>(context.ss) == kDataSegment && context.sp == context.sp_again &&
        copy.from(context.sp).empty()) {
      return context.sp;
    }
  }
  return std::nullopt;
}

// Go runs parts of its runtime, and the vdso, on another stack. The frame pointers lead back.
std::optional<uint64_t> goroutine_sp(const StackCopyRequest& request, const unwind::CopiedMemory& copy) {
  constexpr uint64_t kRoomBelow = 1024;  // For the frame of the function that switched.
  const unwind::Architecture& architecture = request.image.architecture();
  uint64_t fp = request.registers.get(architecture.frame_pointer).value_or(0);
  for (int frames = 0; frames < 256 && fp > kPageSize; ++frames) {
    const std::optional<uint64_t> next = copy.read_integer(fp, architecture.word_size);
    if (!next) return fp - kRoomBelow;
    fp = *next;
  }
  return std::nullopt;
}

void copy_range(const StackCopyRequest& request, uint64_t sp, unwind::Buffer buffer, unwind::CopiedMemory& copy) {
  const uint64_t above = std::min<uint64_t>(size_above(request, sp), kMaxStackCopy);
  // At the very bottom of a stack the red zone may reach into unmapped memory.
  for (const uint64_t below : {kRedZone, std::min(kRedZone, sp % kPageSize)}) {
    if (buffer.size() < below + above) buffer = unwind::Buffer(below + above);
    const size_t size = request.memory.read(sp - below, buffer.writable().first(below + above));
    if (size == 0) continue;
    buffer.shrink(size);
    return copy.add(sp - below, std::move(buffer));
  }
}

}  // namespace

// The rehearsal reads our own memory. A read of the target's waits while it forks or unmaps, and would put the look
// off until that is over.
unwind::Buffer prepare_stack_copy(size_t size, bool rehearse) {
  static const ThreadMemory kOwnMemory(getpid());
  unwind::Buffer buffer(size + size / 8 + 1024);
  const std::span<uint8_t> bytes = buffer.writable();
  if (bytes.size() < kLeastOpenCopy) std::ranges::fill(bytes, 0);
  if (rehearse) static_cast<void>(kOwnMemory.read(reinterpret_cast<uintptr_t>(bytes.data()), bytes.last(256)));
  return buffer;
}

void copy_stack(const StackCopyRequest& request, unwind::Buffer spare, unwind::CopiedMemory& copy) {
  const unwind::Architecture& architecture = request.image.architecture();

  std::optional<uint64_t> sp = request.registers.get(architecture.stack_pointer);
  for (int stacks = 0; sp && stacks < kMaxStacks && copy.from(*sp).empty(); ++stacks) {
    copy_range(request, *sp, std::exchange(spare, {}), copy);
    sp = architecture.is_64_bit() ? interrupted_sp(copy, *sp) : interrupted_sp_i386(copy, *sp);
    if (!sp && request.image.program()->is_go()) sp = goroutine_sp(request, copy);
  }
}

}  // namespace pausestack::sampler
