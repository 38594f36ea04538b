#pragma once

#include <sys/types.h>

#include "sampler/os/proc_file.h"
#include "unwind/base/memory.h"

namespace pausestack::sampler {

/// The fastest way to a live thread's memory. The caller has to know that the id still means that thread.
class ThreadMemory final : public unwind::Memory {
 public:
  explicit ThreadMemory(pid_t tid) : tid_(tid) {}
  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override;
  [[nodiscard]] unwind::Buffer read_pieces(std::span<const Piece> pieces) const override;

 private:
  pid_t tid_;
};

/// A program's memory for reading later: after an exec or exit it reads nothing, never another program's bytes.
class ProgramMemory final : public unwind::Memory {
 public:
  explicit ProgramMemory(pid_t tid);
  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override;
  [[nodiscard]] unwind::Buffer read_pieces(std::span<const Piece> pieces) const override;

 private:
  pid_t tid_;
  FileDescriptor file_;
};

}  // namespace pausestack::sampler
