#include "unwind/locks/lock_finder.h"

#include "unwind/symbols/demangle.h"

namespace pausestack::unwind {
namespace {

constexpr size_t kMostFunctionSteps = 4000;
constexpr size_t kMostWrapperSteps = 80;
constexpr int kDeepestWrapper = 4;  // Unoptimised, std::shared_lock is that many calls away from pthread's.
constexpr size_t kMostKeptFunctions = 2048;

// Gives the unknowns of one frame their values.
class Solver {
 public:
  Solver(const FunctionLocks& function, const SymbolicState& machine, const Memory& memory, unsigned word_size)
      : loads_(function.loads()), machine_(machine), memory_(memory), word_size_(word_size) {}

  void learn(Symbolic symbolic, uint64_t value) { known_.emplace(symbolic.unknown, value - symbolic.offset); }

  [[nodiscard]] std::optional<uint64_t> recall(Symbolic symbolic) const {
    const auto found = known_.find(symbolic.unknown);
    return found != known_.end() ? std::optional(found->second + symbolic.offset) : std::nullopt;
  }

  // It may be in a stack slot, or still be where it was loaded from.
  [[nodiscard]] std::optional<uint64_t> solve(Symbolic symbolic, int loads_left = 3) const {
    if (const std::optional<uint64_t> value = recall(symbolic)) return value;
    for (const auto& [slot, content] : machine_.slots()) {
      if (content.unknown != symbolic.unknown) continue;
      if (const std::optional<uint64_t> word = read(recall(slot))) return *word - content.offset + symbolic.offset;
    }
    const auto source = loads_.find(symbolic.unknown);
    if (source == loads_.end() || loads_left == 0) return std::nullopt;
    const std::optional<uint64_t> word = read(solve(source->second, loads_left - 1));
    return word ? std::optional(*word + symbolic.offset) : std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<uint64_t> read(std::optional<uint64_t> address) const {
    return address ? memory_.read_integer(*address, word_size_) : std::nullopt;
  }

  const Loads& loads_;
  const SymbolicState& machine_;
  const Memory& memory_;
  unsigned word_size_;
  std::map<uint64_t, uint64_t> known_ = {{0, 0}};
};

}  // namespace

LockFinder::LockFinder(std::shared_ptr<const AddressSpace> space, std::shared_ptr<const Memory> memory,
                       LockRoutines routines)
    : index_(std::move(space), memory, [](std::string_view /*name*/) { return RoutineRole::kPlain; }),
      memory_(std::move(memory)),
      routines_(routines) {}

FrameLocks LockFinder::find(const RawFrame& frame, std::optional<uint64_t> awaited) {
  const Architecture& architecture = index_.space().architecture();
  FrameLocks found{.registers = frame.registers};
  const bool is_plain_code = !frame.guessed && !frame.is_signal_frame && index_.site(frame.point).in_module();
  const std::optional<uint64_t> entry = is_plain_code ? index_.function_start(frame.point) : std::nullopt;
  if (!entry) return found;
  if (functions_.size() >= kMostKeptFunctions) functions_.clear();
  SurroundingCode& code = *this;
  const FunctionLocks& function =
      functions_.try_emplace(*entry, architecture, code, *entry, kMostFunctionSteps).first->second;
  const FunctionLocks::Point* point = function.at(frame.point.pc, !frame.point.exact);
  if (point == nullptr) return found;

  Solver solver(function, point->machine, *memory_, architecture.word_size);
  const auto is_intact = [&](unsigned reg) {
    return frame.point.exact || reg == architecture.stack_pointer || architecture.preserves(reg);
  };
  for (unsigned reg = 0; reg < architecture.program_counter; ++reg) {
    const std::optional<uint64_t> value = is_intact(reg) ? frame.registers.get(reg) : std::nullopt;
    if (value) solver.learn(point->machine.get(reg), *value);
  }
  if (point->wanted) {
    found.wanted = {point->wanted->family, solver.solve(point->wanted->address)};
    found.gives_it_back = point->gives_it_back;
    found.is_in_loop = point->is_in_loop;
    if (awaited) solver.learn(point->wanted->address, *awaited);
  }
  for (const HeldLock& held : point->held)
    found.held.push_back({held.lock.family, solver.solve(held.lock.address), held.is_sure, held.is_released_here});
  for (unsigned reg = 0; reg < architecture.program_counter; ++reg) {
    if (is_intact(reg) && !frame.registers.get(reg)) found.registers.set(reg, solver.recall(point->machine.get(reg)));
  }
  return found;
}

std::string LockFinder::name_at(uint64_t address) const {
  const CodeRegion* region = index_.space().find(address);
  const Symbol* symbol =
      region != nullptr && region->module ? region->module->symbols().find(address - region->bias) : nullptr;
  return symbol != nullptr ? demangle(symbol->name.substr(0, symbol->name.find('@'))) : "";
}

std::string LockFinder::callee_name(const RawFrame& frame) {
  constexpr uint64_t kCallThroughSlotSize = 6;
  const std::optional<Call> call = index_.site(frame.point).call;
  if (!call) return {};
  if (call->target) return name_at(*call->target);
  const Step step = step_at(frame.point.pc - kCallThroughSlotSize).value_or(Step());
  const bool has_fixed_slot = step.kind == Step::Kind::kCall && step.size == kCallThroughSlotSize && !step.from.reg;
  return has_fixed_slot ? name_at(read_pointer(step.from.number).value_or(0)) : "";
}

bool LockFinder::is_entry(uint64_t address) {
  const CodePoint point{address, true};
  return index_.function_start(point) == address || index_.is_linker_stub(point);
}

std::optional<uint64_t> LockFinder::read_pointer(uint64_t address) {
  return memory_->read_integer(address, architecture().word_size);
}

LockEffects LockFinder::effects_of(uint64_t function) {
  const std::pair key(function, depth_);
  if (const auto known = effects_.find(key); known != effects_.end()) return known->second;
  const Architecture& architecture = index_.space().architecture();
  const CodeRegion* region = index_.space().find(function);
  const LockRoutine routine = routines_(name_at(function));
  const SymbolicLock lock{routine.family, routine.hides_lock ? derive({static_cast<uint64_t>(routine.family)})
                                                             : SymbolicState::at_entry(architecture.first_argument)};
  LockEffects effects{.never_returns = routine.effect == LockRoutine::Effect::kNeverReturns};
  if (routine.effect == LockRoutine::Effect::kTakes) effects.takes = {lock};
  if (routine.effect == LockRoutine::Effect::kGives) effects.gives = {lock};
  if (routine.effect == LockRoutine::Effect::kUnknown && depth_ < kDeepestWrapper && region != nullptr &&
      region->module) {
    ++depth_;
    effects = FunctionLocks(architecture, *this, function, kMostWrapperSteps).net_effects();
    --depth_;
  }
  return effects_.emplace(key, std::move(effects)).first->second;
}

}  // namespace pausestack::unwind
