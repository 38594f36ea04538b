#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "report/recording/recording.h"
#include "sampler/cli/output_file.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {

inline constexpr const char* kDefaultRecording = "pausestack.jsonl";

/// For a recording's header and name.
std::string host_name();
/// Replaces %h with the host's name, %p with `pid` and %% with %.
std::string expand_output_name(std::string_view pattern, std::string_view host, pid_t pid);

/// Where a recording's text goes as it is made. Whatever the file will not take stays in memory, so that there is
/// always a report.
class RecordingFile {
 public:
  /// In memory alone.
  RecordingFile() = default;
  /// Checks that `path` can be written, and throws std::runtime_error if not. The default file is not checked.
  /// Nothing that exists is touched before `begin`.
  explicit RecordingFile(const std::optional<std::string>& path);
  RecordingFile(const RecordingFile&) = delete;
  RecordingFile& operator=(const RecordingFile&) = delete;
  ~RecordingFile() = default;

  void begin();
  /// Says that what was written holds a pause. Only then does it replace a file that -o names.
  void keep();
  /// Whether that file is still as it was.
  [[nodiscard]] bool is_held_back() const { return output_.has_value(); }
  void write(std::string_view text);
  /// Reads all that was written.
  void read_back(report::Recording& recording) const;
  /// Of all that was written.
  [[nodiscard]] uint64_t size() const { return saved_size_ + unsaved_.size(); }
  /// How much more the file can take. Nothing if it is none, or has failed already.
  [[nodiscard]] std::optional<uint64_t> room() const;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_default() const { return is_default_; }
  /// Why the file is missing or incomplete.
  [[nodiscard]] const std::optional<std::string>& problem() const { return problem_; }

 private:
  void fail(std::string_view consequence);

  std::string path_;
  std::optional<OutputFile> output_;  // Until it is created.
  FileDescriptor file_;
  bool is_default_ = false;
  bool is_regular_ = true;
  off_t saved_size_ = 0;
  std::string unsaved_;
  std::optional<std::string> problem_;
};

}  // namespace pausestack::sampler
