#include "sampler/core/core_binaries.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "unwind/elf/debuginfod.h"
#include "unwind/frames/instruction_set.h"

namespace pausestack::sampler {
namespace {

using unwind::ElfFile;

// A separate debug file has the headers and the build id of its binary, but no code and no call frame information.
bool has_code(const ElfFile& file) {
  const auto is_hollow_code = [](const unwind::Section& section) {
    return section.type == SHT_NOBITS && (section.flags & SHF_EXECINSTR) != 0;
  };
  return std::ranges::none_of(file.sections(), is_hollow_code);
}

// Whether each executable segment of the file was mapped just as the loader would map it.
bool has_same_layout(const ElfFile& file, const WantedBinary& wanted) {
  return std::ranges::all_of(file.segments(), [&](const unwind::Segment& segment) {
    if (segment.type != PT_LOAD || !segment.executable) return true;
    const uint64_t end = segment.offset + segment.file_size;
    return std::ranges::any_of(wanted.mappings, [&](const Mapping& mapping) {
      const uint64_t mapped_end = mapping.offset + (mapping.end - mapping.start);
      return segment.offset - mapping.offset < kSmallestPage && mapped_end - end < kSmallestPage;
    });
  });
}

bool has_same_calls(const ElfFile& file, const WantedBinary& wanted) {
  const unwind::Architecture& architecture = file.architecture();
  return std::ranges::all_of(wanted.call_offsets, [&](uint64_t offset) {
    unwind::CopiedMemory code;
    code.add(offset, unwind::Buffer::copy_of(unwind::slice(file.image(), offset, architecture.system_call_size)));
    return architecture.instructions.is_system_call(code, offset);
  });
}

}  // namespace

CoreBinaries::CoreBinaries(BinarySearch search, const unwind::Architecture& architecture, std::string core_folder,
                           int64_t core_time)
    : search_(std::move(search)),
      architecture_(architecture),
      core_folder_(std::move(core_folder)),
      core_time_(core_time) {
  if (search_.sysroot)
    root_ = std::make_shared<FileDescriptor>(open(search_.sysroot->c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!search_.executable) return;
  executable_ = ElfFile::open(unwind::open_regular_file(*search_.executable));
  if (!executable_) {
    throw std::runtime_error(
        fmt::format("--exe {} cannot be read as an ELF file. Name the program itself, and not a script that starts it",
                    *search_.executable));
  }
}

std::string CoreBinaries::objection_to(const ElfFile& file, const WantedBinary& wanted, bool is_users_choice) const {
  if (&file.architecture() != &architecture_) return fmt::format("it is for {}", file.architecture().name);
  if (!wanted.build_id().empty()) {
    if (file.build_id() == wanted.build_id())
      return has_code(file) ? "" : "it has debug information alone, and no code";
    return fmt::format("it is from another build (its build id is {}, and the core file has {})",
                       file.build_id().empty() ? "missing" : file.build_id(), wanted.build_id());
  }
  // With no build id to go by, all else that the core file shows of the binary has to agree.
  const std::string_view page = unwind::as_text(wanted.first_page.bytes()).substr(0, file.image().size());
  if (!unwind::as_text(file.image()).starts_with(page) || !has_code(file) || !has_same_layout(file, wanted) ||
      !has_same_calls(file, wanted))
    return "it is from another build (it differs from what the core file shows of it)";
  if (!is_users_choice && file.modified() > core_time_)
    return "it is newer than the core file, which has no build id to check it by";
  return "";
}

std::vector<CoreBinaries::Candidate> CoreBinaries::candidates_for(const WantedBinary& wanted) const {
  const std::string id = wanted.build_id();
  std::vector<Candidate> candidates;
  if (root_) candidates.push_back({wanted.path, true, true});
  if (!root_ || !id.empty()) candidates.push_back({wanted.path});
  if (id.empty()) return candidates;

  const std::string by_id = fmt::format("/.build-id/{}/{}", id.substr(0, 2), id.substr(2));
  const std::string by_name = "/" + std::filesystem::path(wanted.path).filename().string();
  // One system has /lib where another has /usr/lib.
  if (root_)
    candidates.push_back({wanted.path.starts_with("/usr/") ? wanted.path.substr(4) : "/usr" + wanted.path, true});
  for (const std::string& folder : search_.debug.directories)
    candidates.insert(candidates.end(),
                      {{folder + by_id}, {folder + by_id + ".debug"}, {folder + wanted.path}, {folder + by_name}});
  for (const std::string folder : {"/usr/lib", "/usr/lib/debug"}) {
    if (root_) candidates.push_back({folder + by_id, true});
    candidates.push_back({folder + by_id});
  }
  if (!core_folder_.empty()) candidates.push_back({core_folder_ + by_name});
  return candidates;
}

FoundBinary CoreBinaries::search_for(const WantedBinary& wanted) const {
  std::string refusal;
  for (const Candidate& candidate : candidates_for(wanted)) {
    std::shared_ptr<const ElfFile> file =
        ElfFile::open(candidate.is_in_root ? unwind::open_regular_file(*root_, candidate.path)
                                           : unwind::open_regular_file(candidate.path));
    if (!file) continue;
    const std::string objection = objection_to(*file, wanted, candidate.is_users_choice);
    if (objection.empty()) return {file};
    const std::string place = candidate.is_in_root ? search_.sysroot.value_or("") + candidate.path : candidate.path;
    if (refusal.empty())
      refusal = fmt::format("{} was refused, as {}", place == wanted.path ? "the file there" : place, objection);
  }
  std::string problem = refusal.empty() ? "it is missing, or may not be read" : refusal;
  const std::string id = wanted.build_id();
  if (refusal.empty() && !id.empty()) problem += fmt::format(" (its build id is {})", id);
  if (search_.debug.use_debuginfod && !id.empty()) {
    unwind::Download fetched = unwind::download(unwind::Artifact::kExecutable, id, search_.debug.debuginfod_timeout);
    std::shared_ptr<const ElfFile> file = ElfFile::open(fetched.file);
    if (file && objection_to(*file, wanted, false).empty()) return {file};
    problem += "; " + (fetched.problem.empty() ? "debuginfod does not have it" : fetched.problem);
  }
  const char* const cure =
      wanted.is_program ? "Name the right file with --exe" : "Name a copy of that machine's files with --sysroot";
  return {nullptr, fmt::format("{}. {}", problem, cure), !refusal.empty()};
}

FoundBinary CoreBinaries::find(const WantedBinary& wanted) {
  const std::string id = wanted.build_id();
  // A program that was started through the loader is not the one that the kernel knows of.
  if (executable_ && (wanted.is_program || !id.empty())) {
    const std::string objection = objection_to(*executable_, wanted, true);
    is_executable_used_ |= objection.empty();
    if (objection.empty()) return {executable_};
    if (wanted.is_program) objection_to_executable_ = fmt::format("{}. The core file is of {}", objection, wanted.path);
  }
  if (id.empty()) return search_for(wanted);
  const auto [entry, is_new] = by_build_id_.try_emplace(id);
  if (is_new) entry->second = search_for(wanted);
  return entry->second;
}

void CoreBinaries::check_executable_was_used() const {
  if (!executable_ || is_executable_used_) return;
  throw std::runtime_error(
      fmt::format("--exe {} is refused: {}", search_.executable.value_or(""), objection_to_executable_));
}

}  // namespace pausestack::sampler
