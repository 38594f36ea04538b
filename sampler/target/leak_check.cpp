#include "sampler/target/leak_check.h"

#include <algorithm>

#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

bool is_leak_checker(std::string_view path) {
  return std::ranges::any_of(std::array{"/libasan.", "/liblsan.", "/libclang_rt."},
                             [path](const char* name) { return path.find(name) != std::string_view::npos; });
}

bool contains_leak_checker(const unwind::Module& executable) {
  const unwind::Section* names = executable.file().section(".dynstr");
  return names != nullptr && unwind::as_text(names->bytes).find("__lsan_") != std::string_view::npos;
}

// The helper is the thread's newest child.
bool is_checking_for_leaks(pid_t pid, pid_t tid) {
  const std::vector<pid_t> children = list_children(pid, tid);
  const std::optional<Stat> child = children.empty() ? std::nullopt : read_stat(children.back());
  return !is_dead(child) && is_leak_helper(*child);
}

}  // namespace pausestack::sampler
