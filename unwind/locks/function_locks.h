#pragma once

#include <vector>

#include "unwind/locks/symbolic_state.h"

namespace pausestack::unwind {

/// How code takes a lock. kInline is a compare-and-swap of its own, with a call for when that fails.
enum class LockFamily { kInline, kMutex, kRwlock, kSemaphore, kGuard };

struct SymbolicLock {
  LockFamily family;
  Symbolic address;

  auto operator<=>(const SymbolicLock&) const = default;
};

struct HeldLock {
  SymbolicLock lock;
  uint64_t site = 0;              ///< The instruction that took it.
  bool is_sure = true;            ///< It is held on every path.
  bool is_released_here = false;  ///< The function has code that releases it, so it does not leave that to a callee.
  unsigned revisions = 0;         ///< How often a later round of a loop has changed its address.
};

/// What a call does to locks. Their addresses are in terms of the registers at the call.
struct LockEffects {
  std::vector<SymbolicLock> takes, gives;
  bool never_returns = false;
};

/// What FunctionLocks needs to know of the code around a function.
class SurroundingCode {
 public:
  virtual std::optional<Step> step_at(uint64_t address) = 0;
  /// Whether another function, or a linker's stub, starts there.
  virtual bool is_entry(uint64_t address) = 0;
  virtual std::optional<uint64_t> read_pointer(uint64_t address) = 0;
  virtual LockEffects effects_of(uint64_t function) = 0;

 protected:
  ~SurroundingCode() = default;
};

/// Follows every path through one function, to find which locks it has taken at each of its instructions.
/// Code that only a jump table or an exception leads to is not reached.
class FunctionLocks {
 public:
  /// It knows nothing if the function has more than `most_steps`.
  FunctionLocks(const Architecture& architecture, SurroundingCode& code, uint64_t entry, size_t most_steps);

  struct Point {
    SymbolicState machine;
    std::vector<HeldLock> held;          ///< In the order in which they were taken.
    std::optional<SymbolicLock> wanted;  ///< By the call that is made here.
    bool gives_it_back = false;          ///< The function has code that releases `wanted`.
    bool is_in_loop = false;             ///< It can come back to that call.
  };
  /// Before the instruction at `pc` or, with `is_return_address`, during the call that precedes it. Null if no lock is
  /// known to be held or wanted there.
  [[nodiscard]] const Point* at(uint64_t pc, bool is_return_address) const;
  [[nodiscard]] const Loads& loads() const { return loads_; }

  /// The locks that it takes and does not release, and the other way round, as a wrapper does, and whether it returns.
  [[nodiscard]] LockEffects net_effects() const;

 private:
  struct Node {
    Step step;
    std::vector<uint64_t> next;  // A branch's target comes last.
    size_t ways_in = 0;
    bool calls = false;       // It may be a jump to another function.
    bool may_return = false;  // Or lead to code that cannot be followed.
  };
  struct PathState {
    SymbolicState machine;
    std::vector<HeldLock> held;
    std::optional<Symbolic> tried;   // By a compare-and-swap whose result has yet to be tested.
    std::optional<Symbolic> failed;  // The same, on the path on which it has failed.

    bool merge(const PathState& other, uint64_t address);
  };

  bool decode(uint64_t entry, size_t most_steps);
  void link(uint64_t address, Node& node);
  bool follow_paths(uint64_t entry);
  void advance(uint64_t address, const Node& node, PathState& state);
  void make_call(uint64_t address, const Node& node, PathState& state);
  void note_point(uint64_t key, const PathState& state, std::optional<SymbolicLock> wanted);
  std::optional<uint64_t> call_target(uint64_t address, const Step& step, const SymbolicState& machine);
  [[nodiscard]] bool can_reach_itself(uint64_t address) const;
  void finish_points();

  const Architecture& architecture_;
  SurroundingCode& code_;
  std::map<uint64_t, Node> nodes_;
  Loads loads_;
  bool may_return_ = false;
  std::map<uint64_t, Point> points_;         // By twice the address, and one more for a return address.
  std::map<uint64_t, LockEffects> effects_;  // By the address of the instruction that has them.
};

}  // namespace pausestack::unwind
