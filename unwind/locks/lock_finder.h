#pragma once

#include <string>
#include <unordered_map>

#include "unwind/locks/function_locks.h"
#include "unwind/walk/code_index.h"
#include "unwind/walk/raw_stack.h"

namespace pausestack::unwind {

/// What a function is known to do to the lock that is its first argument.
struct LockRoutine {
  enum class Effect { kUnknown, kNothing, kTakes, kGives, kNeverReturns };

  Effect effect = Effect::kUnknown;
  LockFamily family = LockFamily::kInline;
  bool hides_lock = false;  ///< Its first argument is something else.
};
/// Tells by the function's name.
using LockRoutines = LockRoutine (*)(std::string_view name);

struct FoundLock {
  LockFamily family;
  std::optional<uint64_t> address;
  bool is_sure = true;           ///< Whichever path the function has come by.
  bool is_released_here = true;  ///< Else a function that it has called may have released it.
};

/// What a frame's code says of locks.
struct FrameLocks {
  std::vector<FoundLock> held;      ///< In the order in which they were taken.
  std::optional<FoundLock> wanted;  ///< By the call that it is making.
  bool gives_it_back = false;       ///< The function goes on to release that.
  bool is_in_loop = false;          ///< It takes that semaphore again and again.
  Registers registers;              ///< The frame's, and those that follow from the address of the wanted lock.
};

/// Works out from machine code which locks the frames of one address space hold. That needs no debug information.
class LockFinder final : private SurroundingCode {
 public:
  LockFinder(std::shared_ptr<const AddressSpace> space, std::shared_ptr<const Memory> memory, LockRoutines routines);

  [[nodiscard]] const Architecture& architecture() const { return index_.space().architecture(); }

  /// `awaited` is the lock that the frame's thread waits for, if it does.
  FrameLocks find(const RawFrame& frame, std::optional<uint64_t> awaited);
  /// By the symbol table. Empty if unknown.
  [[nodiscard]] std::string function_name(const RawFrame& frame) const { return name_at(frame.point.lookup_address()); }
  /// The function that a frame has called. After a tail call, that one has no frame. Empty if unknown.
  std::string callee_name(const RawFrame& frame);

 private:
  std::optional<Step> step_at(uint64_t address) override { return index_.step_at(address); }
  bool is_entry(uint64_t address) override;
  std::optional<uint64_t> read_pointer(uint64_t address) override;
  LockEffects effects_of(uint64_t function) override;
  [[nodiscard]] std::string name_at(uint64_t address) const;

  CodeIndex index_;
  std::shared_ptr<const Memory> memory_;
  LockRoutines routines_;
  std::unordered_map<uint64_t, FunctionLocks> functions_;
  std::map<std::pair<uint64_t, int>, LockEffects> effects_;  // By function, and how deep it was looked into.
  int depth_ = 0;
};

}  // namespace pausestack::unwind
