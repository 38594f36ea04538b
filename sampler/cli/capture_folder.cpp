#include "sampler/cli/capture_folder.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <vector>

#include "sampler/cli/output_file.h"

namespace pausestack::cli {
namespace {

// "pausestack-20260301T140207.350Z-4410-stall". Nothing in it comes from the target, and such names sort by time.
std::string capture_name(const std::string& kind, pid_t pid) {
  const auto now = std::chrono::system_clock::now();
  const auto milliseconds = now.time_since_epoch() / std::chrono::milliseconds(1) % 1000;
  return fmt::format("pausestack-{:%Y%m%dT%H%M%S}.{:03}Z-{}-{}", fmt::gmtime(std::chrono::system_clock::to_time_t(now)),
                     milliseconds, pid, kind);
}

bool is_capture_file(const std::string& name) {
  return fnmatch(
             "pausestack-+([0-9])T+([0-9]).[0-9][0-9][0-9]Z-+([0-9])-@(stall|deadlock|cpu|check|signal|exit).@(jsonl|"
             "txt)",
             name.c_str(), FNM_EXTMATCH) == 0;
}

void write_file(const std::string& path, std::string_view text) {
  sampler::OutputFile file(path);
  const unwind::FileDescriptor written = file.create(text);
  if (!written) file.fail();
  fsync(written.get());
}

}  // namespace

CaptureFolder::CaptureFolder(std::filesystem::path path, uint64_t most_bytes)
    : path_(std::move(path)), most_bytes_(most_bytes) {
  std::error_code error;
  if (std::filesystem::create_directories(path_, error)) chmod(path_.c_str(), S_IRWXU);
  if (!std::filesystem::is_directory(path_))
    throw std::runtime_error(
        fmt::format("cannot make the folder {}: {}. Choose another with -o", path_.string(), error.message()));
  const sampler::OutputFile trial(path_ / "pausestack-trial");
}

std::string CaptureFolder::new_path(const std::string& kind, pid_t pid) const {
  return path_ / (capture_name(kind, pid) + ".jsonl");
}

void CaptureFolder::save(const std::filesystem::path& path, std::string_view recording, std::string_view report) const {
  // Whoever waits for the recording then finds the report beside it.
  const std::string text_path = std::filesystem::path(path).replace_extension(".txt");
  write_file(text_path, report);
  try {
    write_file(path, recording);
  } catch (const std::runtime_error&) {
    unlink(text_path.c_str());
    throw;
  }
  prune(path.stem());
}

void CaptureFolder::prune(const std::string& newest) const {
  std::map<std::string, uint64_t> sizes;  // By name, without an extension.
  std::vector<std::filesystem::path> files;
  uint64_t total = 0;
  std::error_code error;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(path_, error)) {
    struct stat status {};
    if (!is_capture_file(entry.path().filename()) || lstat(entry.path().c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_uid != geteuid())
      continue;
    files.push_back(entry.path());
    sizes[entry.path().stem()] += status.st_size;
    total += status.st_size;
  }
  sizes.erase(newest);
  for (; total > most_bytes_ && !sizes.empty(); sizes.erase(sizes.begin())) total -= sizes.begin()->second;
  for (const std::filesystem::path& file : files) {
    if (file.stem() != newest && !sizes.contains(file.stem())) unlink(file.c_str());
  }
}

}  // namespace pausestack::cli
