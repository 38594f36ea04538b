#include "sampler/live/target/leak_check.h"

#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

bool contains_leak_checker(const unwind::ElfFile& executable) {
  const unwind::Section* names = executable.section(".dynstr");
  return names != nullptr && unwind::as_text(names->bytes).find("__lsan_") != std::string_view::npos;
}

// The helper is the thread's newest child.
bool is_checking_for_leaks(pid_t pid, pid_t tid) {
  const std::vector<pid_t> children = list_children(pid, tid);
  const std::optional<Stat> child = children.empty() ? std::nullopt : read_stat(children.back());
  return !is_dead(child) && is_leak_helper(*child);
}

}  // namespace pausestack::sampler
