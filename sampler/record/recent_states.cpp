#include "sampler/record/recent_states.h"

#include <algorithm>
#include <string>

namespace pausestack::sampler {

bool RecentStates::add(const ThreadSnapshot& thread) {
  constexpr size_t kMostStates = 32;
  constexpr size_t kStackBytes = 512;
  const unwind::Architecture& architecture = thread.process->architecture();
  const uint64_t sp = thread.registers.get(architecture.stack_pointer).value_or(0);
  std::string state(unwind::as_text(unwind::slice(thread.stack.from(sp), 0, kStackBytes)));
  for (unsigned reg = 0; reg <= architecture.program_counter; ++reg) {
    const uint64_t value = thread.registers.get(reg).value_or(0);
    state.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  const size_t hash = std::hash<std::string>()(state);
  if (std::ranges::find(hashes_, hash) != hashes_.end()) return true;
  if (hashes_.size() == kMostStates) hashes_.erase(hashes_.begin());
  hashes_.push_back(hash);
  return false;
}

}  // namespace pausestack::sampler
