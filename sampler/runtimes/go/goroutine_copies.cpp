#include "sampler/runtimes/go/goroutine_copies.h"

#include <algorithm>
#include <vector>

namespace pausestack::sampler::go {
namespace {

constexpr size_t kBatch = 64;
constexpr uint64_t kMostOfOneStack = 256 << 10;
constexpr uint64_t kMostOfAllStacks = uint64_t{4} << 30U;

class GoroutineCopier {
 public:
  GoroutineCopier(const Layout& layout, const unwind::Architecture& architecture, const unwind::Memory& memory,
                  const std::function<void(const GoroutineCopy&)>& visit)
      : layout_(layout), architecture_(architecture), memory_(memory), visit_(visit) {}

  [[nodiscard]] bool has_room() const { return copied_ < kMostOfAllStacks; }

  // Returns those that have moved meanwhile, unless this is their last try.
  std::vector<uint64_t> copy(std::span<const uint64_t> addresses, bool is_last_try) {
    std::vector<unwind::Memory::Piece> records;
    for (const uint64_t address : addresses) records.push_back({address, layout_.size});
    const unwind::Buffer before = memory_.read_pieces(records);
    std::vector<unwind::Memory::Piece> stacks;
    for (size_t i = 0; i < addresses.size(); ++i) stacks.push_back(stack_of(record(before, i)));
    // One can run and come to rest at the same place again, and then only its stack shows that it has.
    const unwind::Buffer first = memory_.read_pieces(stacks);
    const unwind::Buffer after = memory_.read_pieces(records);
    const unwind::Buffer second = memory_.read_pieces(stacks);
    copied_ += first.size();

    std::vector<uint64_t> moved;
    size_t at = 0;
    for (size_t i = 0; i < addresses.size(); ++i) {
      const Goroutine goroutine = record(before, i);
      const unwind::Bytes bytes = unwind::slice(first.bytes(), at, stacks[i].size);
      const bool is_still = goroutine.is_at_same_place(record(after, i)) &&
                            std::ranges::equal(bytes, unwind::slice(second.bytes(), at, stacks[i].size));
      at += stacks[i].size;
      if (goroutine.status() == Goroutine::Status::kUnused || goroutine.id() == 0) continue;
      if (!is_still && !is_last_try) {
        moved.push_back(addresses[i]);
        continue;
      }
      unwind::CopiedMemory stack;
      stack.add(stacks[i].address, unwind::Buffer::copy_of(bytes));
      const bool has_stack = is_still && !bytes.empty();
      visit_({addresses[i], goroutine, has_stack ? goroutine.saved_registers(architecture_) : std::nullopt, stack});
    }
    return moved;
  }

 private:
  [[nodiscard]] Goroutine record(const unwind::Buffer& records, size_t index) const {
    return {layout_, unwind::slice(records.bytes(), index * layout_.size, layout_.size)};
  }

  [[nodiscard]] unwind::Memory::Piece stack_of(const Goroutine& goroutine) const {
    const Goroutine::Status status = goroutine.status();
    const std::optional<unwind::Registers> saved = goroutine.saved_registers(architecture_);
    if (status == Goroutine::Status::kUnused || status == Goroutine::Status::kRunning || !saved) return {0, 0};
    const uint64_t sp = saved->get(architecture_.stack_pointer).value_or(0);
    return {sp, std::min(goroutine.stack_high() - sp, kMostOfOneStack)};
  }

  const Layout& layout_;
  const unwind::Architecture& architecture_;
  const unwind::Memory& memory_;
  const std::function<void(const GoroutineCopy&)>& visit_;
  uint64_t copied_ = 0;
};

}  // namespace

size_t copy_goroutines(const Layout& layout, const unwind::Architecture& architecture, const unwind::Memory& memory,
                       std::span<const uint64_t> addresses, const std::function<void(const GoroutineCopy&)>& visit) {
  constexpr int kMostTries = 4;
  GoroutineCopier copier(layout, architecture, memory, visit);
  while (!addresses.empty() && copier.has_room()) {
    const std::span<const uint64_t> batch = addresses.first(std::min(addresses.size(), kBatch));
    addresses = addresses.subspan(batch.size());
    for (const uint64_t address : copier.copy(batch, false)) {
      for (int tries = 1; !copier.copy(std::array{address}, tries == kMostTries).empty();) ++tries;
    }
  }
  return addresses.size();
}

}  // namespace pausestack::sampler::go
