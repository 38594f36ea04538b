#include "sampler/runtimes/go/goroutine.h"

#include <algorithm>
#include <array>

#include "report/recording/task.h"

namespace pausestack::sampler::go {

Goroutine::Status Goroutine::status() const {
  enum : uint32_t {
    kRunnable = 1,
    kRunning,
    kSyscall,
    kWaiting,
    kCopyingStack = 8,
    kPreempted,
    kLeaked,
    kBeingScanned = 0x1000
  };
  switch (unwind::load<uint32_t>(bytes_, layout_.status).value_or(0) & ~kBeingScanned) {
    case kRunnable:
    case kPreempted:
      return Status::kRunnable;
    case kRunning:
    case kCopyingStack:
      return Status::kRunning;
    case kSyscall:
      return Status::kInCall;
    case kWaiting:
    case kLeaked:
      return Status::kWaiting;
    default:
      return Status::kUnused;
  }
}

std::string_view Goroutine::state() const {
  if (status() == Status::kRunnable) return report::kTaskRunnable;
  if (status() == Status::kRunning) return report::kTaskRunning;
  if (status() == Status::kInCall) return "syscall";
  const size_t reason = unwind::load<uint8_t>(bytes_, layout_.wait_reason).value_or(0);
  const bool is_named = reason < layout_.wait_reasons.size() && !layout_.wait_reasons[reason].empty();
  return is_named ? layout_.wait_reasons[reason] : report::kTaskWaiting;
}

std::optional<unwind::Registers> Goroutine::saved_registers(const unwind::Architecture& architecture) const {
  const bool is_saved = word(layout_.saved_sp) != 0;
  const uint64_t sp = word(is_saved ? layout_.saved_sp : layout_.call_sp);
  if (sp < stack_low() || sp >= stack_high()) return std::nullopt;
  unwind::Registers registers;
  registers.set(architecture.stack_pointer, sp);
  registers.set(architecture.program_counter, word(is_saved ? layout_.saved_pc : layout_.call_pc));
  if (is_saved && word(layout_.saved_fp) != 0) registers.set(architecture.frame_pointer, word(layout_.saved_fp));
  // A goroutine that has yet to build its frame. The link register is saved just before the frame pointer.
  const uint64_t link = is_saved ? word(layout_.saved_fp - 8) : 0;
  if (architecture.link_register && link != 0) registers.set(*architecture.link_register, link);
  return registers;
}

bool Goroutine::is_at_same_place(const Goroutine& other) const {
  const std::array<uint64_t, 6> fields = {
      0, layout_.id, layout_.saved_sp, layout_.saved_pc, layout_.call_sp, layout_.waiter};
  return status() == other.status() &&
         std::ranges::all_of(fields, [&](uint64_t at) { return word(at) == other.word(at); });
}

}  // namespace pausestack::sampler::go
