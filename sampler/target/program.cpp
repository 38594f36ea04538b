#include "sampler/target/program.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "report/recording/recording.h"
#include "sampler/os/process_memory.h"
#include "sampler/os/stat.h"
#include "sampler/os/status.h"
#include "sampler/target/leak_check.h"

namespace pausestack::sampler {
namespace {

constexpr size_t kCheapToRead = 100;  // Mappings.

std::shared_ptr<const FileDescriptor> open_other_root(pid_t tid) {
  FileDescriptor root = open_directory(proc_path(tid, "root"));
  struct stat theirs {};
  struct stat ours {};
  if (!root || fstat(root.get(), &theirs) != 0 || stat("/", &ours) != 0) return nullptr;
  const bool is_ours = theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino &&
                       read_link(proc_path(tid, "ns/mnt")) == read_link("/proc/self/ns/mnt");
  return is_ours ? nullptr : std::make_shared<FileDescriptor>(std::move(root));
}

}  // namespace

ProgramImage::ProgramImage(pid_t pid, pid_t tid, uint64_t stack_start, ModuleLoader& loader)
    : loader_(loader),
      stack_start_(stack_start),
      program_(std::make_shared<Program>()),
      space_(std::make_shared<unwind::AddressSpace>(unwind::kAmd64, std::vector<unwind::CodeRegion>())) {
  constexpr Status kUnknownUser{.uid = report::kNobody, .gid = report::kNobody};
  const Status status = read_status(pid).value_or(kUnknownUser);
  program_->pid = pid;
  program_->inner_pid = status.inner_tid;
  program_->has_inner_ids = status.has_inner_ids;
  const Stat stat = read_stat(pid).value_or(Stat());
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  program_->name = stat.name;
  program_->started = std::time(nullptr) - since_boot.tv_sec + stat.start_ticks / sysconf(_SC_CLK_TCK) - 2;
  program_->command = command_line(tid);
  program_->uid = status.uid;
  program_->gid = status.gid;
  program_->root = open_other_root(tid);
  program_->memory = std::make_shared<ProgramMemory>(tid);
  refresh(tid, [] { return true; });
  const std::string path = read_link(proc_path(tid, "exe"));
  for (const unwind::CodeRegion& region : space_->regions()) {
    if (region.module && (path == region.path || path == region.path + " (deleted)"))
      program_->executable = region.module;
  }
  may_check_for_leaks_ |= program_->executable && contains_leak_checker(*program_->executable);
}

bool ProgramImage::refresh(pid_t tid, const std::function<bool()>& is_ours) {
  std::vector<Mapping> mappings;
  const auto read = [&] { mappings = parse_maps(read_file(proc_path(tid, "maps")).value_or("")); };
  // A sample taken while the ration is used up is walked with an old map, so a map that is cheap to read has none.
  if (mappings_.size() <= kCheapToRead) {
    read();
  } else {
    ration_.spend(read);
  }
  if (mappings.empty() || !is_ours()) return false;
  mappings_ = std::move(mappings);

  std::vector<Mapping> code;
  std::vector<unwind::CodeRegion> regions;
  for (const Mapping& mapping : mappings_) {
    if (!mapping.executable) continue;
    const Mapping* known = mapping_from(code_, mapping.start);
    const bool is_known = known != nullptr && *known == mapping;
    code.push_back(mapping);
    regions.push_back(is_known ? space_->regions()[known - code_.data()]
                               : loader_.load({tid, mappings_, program_->root}, mapping));
    may_check_for_leaks_ |= !is_known && is_leak_checker(mapping.path);
  }
  code_ = std::move(code);
  if (regions == space_->regions()) return true;
  const auto with_module =
      std::ranges::find_if(regions, [](const unwind::CodeRegion& region) { return region.module != nullptr; });
  const unwind::Architecture& architecture =
      with_module != regions.end() ? with_module->module->file().architecture() : unwind::kAmd64;
  space_ = std::make_shared<unwind::AddressSpace>(architecture, std::move(regions));
  return true;
}

}  // namespace pausestack::sampler
