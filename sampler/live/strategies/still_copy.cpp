#include "sampler/live/strategies/still_copy.h"

#include <algorithm>

namespace pausestack::sampler {
namespace {

Capture copy_at(const Capture& capture, const unwind::Registers& registers, CopyBudget& budget) {
  Capture copy({capture.process, capture.thread});
  copy.snapshot.registers = registers;
  copy.copy_stack(0, budget);
  return copy;
}

unwind::Bytes unchanged_from(uint64_t address, const unwind::CopiedMemory& before, const unwind::CopiedMemory& after) {
  const unwind::Bytes bytes = after.from(address);
  return bytes.first(std::ranges::mismatch(bytes, before.from(address)).in1 - bytes.begin());
}

}  // namespace

CallSite call_site_of(const Capture& capture, const unwind::Registers& registers) {
  const unwind::Architecture& architecture = capture.view().architecture();
  const uint64_t pc = registers.get(architecture.program_counter).value_or(0);
  if (!architecture.instructions.is_system_call(capture.thread->probe().memory(), pc - architecture.system_call_size))
    return {};
  return {pc, registers.get(architecture.stack_pointer).value_or(0)};
}

std::optional<Switch> copy_off_core(Capture& capture, BusyThread& busy, CopyBudget& budget) {
  if (!busy.switches) return std::nullopt;
  const uint64_t position = busy.switches->position();
  const std::optional<Switch> departure = busy.switches->latest();
  if (!departure || !departure->registers) return std::nullopt;
  ThreadSnapshot& snapshot = capture.snapshot;
  if (busy.copied_at == position) {
    snapshot.has_same_stack = true;
    return departure;
  }
  Capture copy = copy_at(capture, *departure->registers, budget);
  if (busy.switches->position() != position) return std::nullopt;
  busy.copied_at = position;
  snapshot = std::move(copy.snapshot);
  snapshot.mode = call_site_of(capture, snapshot.registers) != CallSite() ? report::Mode::kKernel : report::Mode::kUser;
  return departure;
}

std::unique_ptr<ScriptStack> copy_script_off_core(Capture& capture, const BusyThread& busy) {
  if (!busy.switches) return nullptr;
  const uint64_t position = busy.switches->position();
  const std::optional<Switch> departure = busy.switches->latest();
  if (!departure || departure->phase == Phase::kOnCore) return nullptr;
  std::unique_ptr<ScriptStack> stack = capture.copy_script();
  if (busy.switches->position() != position) return nullptr;
  if (stack && stack->is_known_thread() && departure->phase == Phase::kAsleep) capture.phase = Phase::kWoken;
  return stack;
}

unwind::CopiedMemory copy_outer_stack(const Capture& capture, const unwind::Registers& registers, CopyBudget& budget) {
  return std::move(copy_at(capture, registers, budget).snapshot.stack);
}

void add_outer_stack(Capture& capture, const unwind::CopiedMemory& before, CopyBudget& budget) {
  ThreadSnapshot& snapshot = capture.snapshot;
  Capture after = copy_at(capture, snapshot.registers, budget);
  const uint64_t sp = snapshot.registers.get(capture.view().architecture().stack_pointer).value_or(0);
  const unwind::Bytes sampled = snapshot.stack.from(sp);
  const unwind::Bytes outer = unchanged_from(sp + sampled.size(), before, after.snapshot.stack);
  unwind::Buffer joined(sampled.size() + outer.size());
  std::ranges::copy(outer, std::ranges::copy(sampled, joined.writable().begin()).out);
  snapshot.stack.clear();
  snapshot.stack.add(sp, std::move(joined));
  // The others are stacks that the thread has left for this one.
  for (const uint64_t start : after.snapshot.stack.starts()) {
    const bool is_first = start <= sp && sp - start < after.snapshot.stack.from(start).size();
    if (is_first) continue;
    const unwind::Bytes kept = unchanged_from(start, before, after.snapshot.stack);
    // A part of a task's stack would pass for all of it, and the sample would not be taken again.
    const std::optional<CurrentTask>& task = after.snapshot.task;
    const bool is_cut = task && start + kept.size() < task->stack_high &&
                        start + after.snapshot.stack.from(start).size() > task->stack_low;
    if (!is_cut) snapshot.stack.add(start, unwind::Buffer::copy_of(kept));
  }
  snapshot.task = after.snapshot.task;
  snapshot.runtime_thread = std::move(after.snapshot.runtime_thread);
}

}  // namespace pausestack::sampler
