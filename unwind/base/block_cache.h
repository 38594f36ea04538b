#pragma once

#include <array>
#include <vector>

#include "unwind/base/memory.h"

namespace pausestack::unwind {

/// Makes many small reads of one moment cheap, by reading the blocks around them once.
class BlockCache final : public Memory {
 public:
  /// Forgets what has been read. `memory` must outlive the reads that follow.
  void start(const Memory& memory);

  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override;
  [[nodiscard]] Buffer read_pieces(std::span<const Piece> pieces) const override {
    return memory_->read_pieces(pieces);
  }

 private:
  static constexpr size_t kBlockSize = 1024;
  static constexpr size_t kBlocks = 61;
  struct Block {
    uint64_t number = 0;
    uint64_t round = 0;
    size_t size = 0;
    std::array<uint8_t, kBlockSize> bytes;
  };

  const Memory* memory_ = nullptr;
  uint64_t round_ = 0;
  mutable std::vector<Block> blocks_{kBlocks};
};

}  // namespace pausestack::unwind
