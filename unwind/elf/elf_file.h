#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "unwind/base/architecture.h"
#include "unwind/base/bytes.h"
#include "unwind/base/file_descriptor.h"

struct Elf;

namespace pausestack::unwind {

struct Segment {
  uint32_t type;
  bool executable;
  uint64_t offset, address, file_size, memory_size;
};

struct Section {
  std::string_view name;
  uint32_t type, link;
  uint64_t flags, address, size;
  Bytes bytes;  ///< As stored, so perhaps compressed. Empty if the file does not hold them.
};

/// The headers and bytes of one ELF file. Nothing here changes after opening.
class ElfFile {
 public:
  /// Null unless the bytes are an ELF file for an architecture that we know.
  static std::unique_ptr<ElfFile> open(const FileDescriptor& fd);
  /// `load_address` is where a target had it, if it was copied out of one.
  static std::unique_ptr<ElfFile> from_memory(Buffer image, uint64_t load_address = 0);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  [[nodiscard]] Elf* handle() const { return elf_; }
  [[nodiscard]] Bytes image() const { return image_; }
  [[nodiscard]] const Architecture& architecture() const { return *architecture_; }
  [[nodiscard]] uint64_t entry_point() const { return entry_point_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }  ///< In hex; empty if it has none.
  [[nodiscard]] int64_t modified() const { return modified_; }             ///< Unix seconds; 0 if unknown.
  [[nodiscard]] bool is_go() const { return is_go_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }

  [[nodiscard]] const Segment* segment(uint32_t type) const;
  /// The section of that name, if the file holds its bytes. ".debug_x" also finds ".zdebug_x".
  [[nodiscard]] const Section* section(std::string_view name) const;
  /// The bytes from a file address to the end of its segment.
  [[nodiscard]] Bytes bytes_at(uint64_t address) const;
  /// The value of a tag in the dynamic segment, as a file address.
  [[nodiscard]] std::optional<uint64_t> dynamic_address(int64_t tag) const;
  [[nodiscard]] std::optional<uint64_t> dynamic_value(int64_t tag) const;

 private:
  ElfFile() = default;
  bool read_headers();

  Buffer owned_;
  Elf* elf_ = nullptr;
  Bytes image_;
  const Architecture* architecture_ = nullptr;
  uint64_t entry_point_ = 0;
  uint64_t load_address_ = 0;
  int64_t modified_ = 0;
  bool is_go_ = false;
  std::string build_id_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
};

std::string to_hex(Bytes bytes);

}  // namespace pausestack::unwind
