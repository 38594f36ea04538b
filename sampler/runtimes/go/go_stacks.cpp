#include "sampler/runtimes/go/go_stacks.h"

#include "report/knowledge/known_functions.h"

namespace pausestack::sampler {

// A goroutine starts with the bounds of its stack.
std::optional<uint64_t> goroutine_stack_top(uint64_t sp, const unwind::Registers& registers, uint64_t thread_pointer,
                                            const unwind::Architecture& architecture, const unwind::Memory& memory) {
  const std::optional<uint64_t> goroutine = architecture.instructions.goroutine(memory, registers, thread_pointer);
  if (!goroutine) return std::nullopt;
  const auto bounds = unwind::load<std::array<uint64_t, 2>>(memory.read_buffer(*goroutine, 16).bytes());
  return bounds && sp >= bounds->front() && sp < bounds->back() ? std::optional(bounds->back()) : std::nullopt;
}

// The frame pointers lead back there.
std::optional<uint64_t> left_goroutine_sp(const unwind::Registers& registers, const unwind::Architecture& architecture,
                                          const unwind::CopiedMemory& copy) {
  constexpr uint64_t kRoomBelow = 1024;  // For the frame of the function that switched.
  constexpr uint64_t kLowestAddress = 4096;
  uint64_t fp = registers.get(architecture.frame_pointer).value_or(0);
  for (int frames = 0; frames < 256 && fp > kLowestAddress; ++frames) {
    const std::optional<uint64_t> next = copy.read_integer(fp, architecture.word_size);
    if (!next) return fp - kRoomBelow;
    fp = *next;
  }
  return std::nullopt;
}

unwind::RoutineRole go_routine_role(std::string_view name) {
  if (has_role(name, report::Role::kStackRoot)) return unwind::RoutineRole::kStackRoot;
  return has_role(name, report::Role::kStackSwitch) ? unwind::RoutineRole::kStackSwitch : unwind::RoutineRole::kPlain;
}

}  // namespace pausestack::sampler
