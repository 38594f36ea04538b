#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "sampler/model/process_view.h"

namespace pausestack::sampler {

/// A file that is no core file at all, as opposed to a damaged one.
class NotACoreFile : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A range of memory, or of notes, and where the file has it.
struct CoreSegment {
  uint64_t address = 0, size = 0;
  uint64_t offset = 0;
  uint64_t saved = 0;  ///< How much of it was written. The rest was left out on purpose, as the code of files is.
  bool readable = false, writable = false, executable = false;
};

/// The headers of an ELF core file. Nothing else of it is kept in memory.
class CoreFile {
 public:
  /// `name` is for messages. Throws std::runtime_error, with the cause and the cure, unless the headers are sound.
  CoreFile(FileDescriptor file, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const unwind::Architecture& architecture() const { return *architecture_; }
  /// In address order, and without overlaps.
  [[nodiscard]] const std::vector<CoreSegment>& memory() const { return memory_; }
  [[nodiscard]] const std::vector<CoreSegment>& notes() const { return notes_; }

  [[nodiscard]] uint64_t size() const { return size_; }
  /// The size that its headers describe.
  [[nodiscard]] uint64_t full_size() const { return full_size_; }
  [[nodiscard]] bool is_truncated() const { return size_ < full_size_; }

  /// Returns how many bytes there were.
  [[nodiscard]] size_t read_at(uint64_t offset, std::span<uint8_t> out) const;
  [[nodiscard]] unwind::Buffer read_at(uint64_t offset, size_t size) const;

  /// Throws std::runtime_error, saying that the file is damaged and how.
  [[noreturn]] void reject(std::string_view why) const;

 private:
  template <typename Header, typename ProgramHeader>
  void read_headers();
  void add_segment(uint32_t type, const CoreSegment& segment);

  FileDescriptor file_;
  std::string name_;
  const unwind::Architecture* architecture_ = nullptr;
  uint64_t size_ = 0, full_size_ = 0;
  std::vector<CoreSegment> memory_, notes_;
};

/// Throws NotACoreFile unless `start` is how a core file starts.
void check_core_start(unwind::Bytes start, const std::string& name);
inline constexpr size_t kCoreStartSize = 64;

inline constexpr size_t kMaxCoreMappings = 1 << 22;
inline constexpr uint64_t kMaxCoreSize = uint64_t{1} << 46;

}  // namespace pausestack::sampler
