#include "sampler/copy/wait_copy.h"

#include "sampler/model/call_arguments.h"

namespace pausestack::sampler {

CopiedWait copy_wait(const WaitPoint& point, const ProcessView& process, const unwind::Memory& memory,
                     const LockLayouts& layouts) {
  const unwind::Architecture& architecture = process.architecture();
  CopiedWait wait{{.pc = point.pc}};
  if (point.call) wait.evidence.call = see_through_restart(*point.call, point.pc, architecture, memory);
  if (!wait.is_futex()) return wait;
  auto copy = std::make_shared<unwind::CopiedMemory>();
  wait.evidence.library = layouts.library_at(process, point.pc);
  wait.owner_word =
      layouts.copy_object({*wait.evidence.call, point.pc, architecture, wait.evidence.library}, memory, *copy);
  if (wait.owner_word) wait.evidence.owner.id = wait.owner_word->read_id(*copy);
  wait.evidence.memory = std::move(copy);
  return wait;
}

void copy_arguments(const unwind::Memory& memory, WaitEvidence& evidence) {
  if (!evidence.call || evidence.memory) return;
  auto copy = std::make_shared<unwind::CopiedMemory>();
  for (const MemoryRange& range : memory_of(*evidence.call))
    copy->add(range.address, memory.read_buffer(range.address, range.size));
  evidence.memory = std::move(copy);
}

}  // namespace pausestack::sampler
