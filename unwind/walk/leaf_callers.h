#pragma once

#include <map>
#include <set>
#include <vector>

#include "unwind/walk/code_index.h"
#include "unwind/walk/raw_stack.h"

namespace pausestack::unwind {

/// The kernel does not show the link register of a sleeping thread, and a function that makes no call has its return
/// address nowhere else. This finds the calls in the program that lead to such a leaf, and picks among them.
class LeafCallers {
 public:
  explicit LeafCallers(CodeIndex& code) : code_(code) {}

  /// What the link register can hold at `leaf`.
  const std::vector<uint64_t>& return_addresses(CodePoint leaf);

  /// `trials` are the walks that went on from each of those. Nothing if none is sound, or those that are lead to
  /// different callers further out.
  std::optional<RawStack> choose(const RawFrame& leaf, std::vector<RawStack> trials);

 private:
  // The ways into some functions from one module, at run-time addresses.
  struct Entrances {
    std::set<std::pair<uint64_t, uint64_t>> ranges;  // First and last.
    std::set<uint64_t> slots;
  };
  using EntrancesByRegion = std::map<const CodeRegion*, Entrances>;

  void add_entrances(uint64_t place, EntrancesByRegion& entrances);
  std::vector<Transfer> transfers_into(const CodeRegion& region, const Entrances& entrances, CodePoint leaf);
  bool is_called_directly(const RawStack& trial);
  bool may_pass(const RawFrame& leaf, uint64_t return_address);

  CodeIndex& code_;
  std::map<uint64_t, std::vector<uint64_t>> known_;
  std::map<std::vector<uint64_t>, bool> passes_;  // By the two places and the arguments.
};

}  // namespace pausestack::unwind
