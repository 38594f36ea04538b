#include "unwind/walk/leaf_callers.h"

#include <elf.h>

#include <algorithm>

namespace pausestack::unwind {
namespace {

constexpr int kMostTailCalls = 4;  // A stub and a veneer count as one each.
constexpr size_t kMostCalls = 4096;
constexpr uint64_t kLongestNamelessLeaf = 512;
constexpr uint64_t kMostCodeSearched = 512 << 20;

// Keeps the trials that `is_good` holds for, if there are any.
template <typename Good>
void prefer(std::vector<RawStack>& trials, Good is_good) {
  if (trials.size() > 1 && std::ranges::any_of(trials, is_good)) std::erase_if(trials, std::not_fn(is_good));
}

bool have_same_callers(const RawStack& one, const RawStack& other) {
  const auto pc_of = [](const RawFrame& frame) { return frame.point.pc; };
  return std::ranges::equal(std::span(one.frames).subspan(1), std::span(other.frames).subspan(1), {}, pc_of, pc_of);
}

}  // namespace

void LeafCallers::add_entrances(uint64_t place, EntrancesByRegion& entrances) {
  const CodeRegion* region = code_.space().find(place);
  if (region == nullptr || !region->module) return;
  const std::optional<uint64_t> start = code_.function_start({place, true});
  entrances[region].ranges.emplace(start.value_or(place - kLongestNamelessLeaf), start.value_or(place));
  const SymbolTable& symbols = region->module->symbols();
  const Symbol* symbol = symbols.find(place - region->bias);
  if (symbol == nullptr) return;
  std::vector<std::string_view> names;
  const auto add_name = [&](const Symbol& named) {
    if (named.is_global) names.push_back(named.name.substr(0, named.name.find('@')));
  };
  add_name(*symbol);
  std::ranges::for_each(symbols.others_at(*symbol), add_name);
  for (const CodeRegion& user : code_.space().regions()) {
    if (!user.module || names.empty()) continue;
    for (const uint64_t slot : slots_importing(user.module->file(), names))
      entrances[&user].slots.insert(slot + user.bias);
  }
}

std::vector<Transfer> LeafCallers::transfers_into(const CodeRegion& region, const Entrances& entrances,
                                                  CodePoint leaf) {
  std::vector<Transfer> found;
  const auto take = [&](const Transfer& transfer) {
    const auto has_target = [&](const auto& range) {
      return transfer.target >= range.first && transfer.target <= range.second;
    };
    const bool enters =
        transfer.slot ? entrances.slots.contains(*transfer.slot) : std::ranges::any_of(entrances.ranges, has_target);
    if (enters && found.size() < kMostCalls && code_.may_lead_to({transfer.target}, leaf)) found.push_back(transfer);
  };
  const ElfFile& file = region.module->file();
  const auto is_in_region = [&](const Segment& segment) {
    return segment.type == PT_LOAD && segment.executable &&
           segment.address + region.bias - region.start < region.end - region.start;
  };
  const auto segment = std::ranges::find_if(file.segments(), is_in_region);
  if (segment == file.segments().end()) return found;
  const Bytes bytes = slice(file.image(), segment->offset, std::min(segment->file_size, kMostCodeSearched));
  file.architecture().instructions.find_transfers(bytes, segment->address + region.bias, take);
  return found;
}

const std::vector<uint64_t>& LeafCallers::return_addresses(CodePoint leaf) {
  constexpr size_t kMostJumps = 64;
  const auto [entry, is_new] = known_.try_emplace(leaf.pc);
  if (!is_new) return entry->second;
  std::set<uint64_t> calls;
  std::set<uint64_t> jumps;
  std::vector<uint64_t> places = {leaf.pc};
  for (int round = 0; round <= kMostTailCalls && !places.empty(); ++round) {
    EntrancesByRegion entrances;
    for (const uint64_t place : std::exchange(places, {})) add_entrances(place, entrances);
    for (const auto& [region, ways] : entrances) {
      for (const Transfer& transfer : transfers_into(*region, ways, leaf)) {
        if (transfer.is_call && calls.size() < kMostCalls) calls.insert(transfer.end);
        if (!transfer.is_call && places.size() < kMostJumps && jumps.insert(transfer.start).second)
          places.push_back(transfer.start);
      }
    }
  }
  entry->second.assign(calls.begin(), calls.end());
  return entry->second;
}

bool LeafCallers::is_called_directly(const RawStack& trial) {
  const std::optional<Call> call = trial.frames.size() > 1 ? code_.site(trial.frames[1].point).call : std::nullopt;
  const FrameLayout* layout = call ? code_.layout_after(*call, trial.frames[0].point) : nullptr;
  return layout != nullptr && layout->reached;
}

bool LeafCallers::may_pass(const RawFrame& leaf, uint64_t return_address) {
  constexpr size_t kMostRemembered = 4096;
  const Architecture& architecture = code_.space().architecture();
  std::vector<uint64_t> key = {leaf.point.pc, return_address,
                               leaf.registers.get(architecture.system_call_number.value_or(0)).value_or(0)};
  for (const unsigned reg : architecture.system_call_arguments) key.push_back(leaf.registers.get(reg).value_or(0));
  if (passes_.size() == kMostRemembered) passes_.clear();
  const auto [entry, is_new] = passes_.try_emplace(std::move(key));
  if (is_new) entry->second = code_.may_pass(return_address, leaf.point, leaf.registers);
  return entry->second;
}

std::optional<RawStack> LeafCallers::choose(const RawFrame& leaf, std::vector<RawStack> trials) {
  constexpr size_t kFramesToTrust = 4;
  const auto is_whole = [](const RawStack& trial) {
    return trial.end == WalkEnd::kComplete || trial.end == WalkEnd::kTooDeep;
  };
  std::erase_if(trials, [&](const RawStack& trial) {
    return trial.frames.empty() ||
           (!is_whole(trial) && (trial.frames.size() < kFramesToTrust || trial.end == WalkEnd::kBadReturnAddress));
  });
  std::erase_if(trials, [&](const RawStack& trial) { return !may_pass(leaf, trial.frames.front().point.pc); });
  prefer(trials, is_whole);
  prefer(trials, [this](const RawStack& trial) { return is_called_directly(trial); });
  const auto agrees = [&](const RawStack& trial) { return have_same_callers(trial, trials.front()); };
  if (trials.empty() || !std::ranges::all_of(trials, agrees)) return std::nullopt;

  RawFrame& caller = trials.front().frames.front();
  caller.guessed = true;
  if (trials.size() == 1) return std::move(trials.front());
  const std::optional<uint64_t> function = code_.function_start(caller.point);
  const bool is_one_function = std::ranges::all_of(
      trials, [&](const RawStack& trial) { return code_.function_start(trial.frames.front().point) == function; });
  caller.point = {is_one_function ? function.value_or(0) : 0, true};
  caller.lacks_place = true;
  return std::move(trials.front());
}

}  // namespace pausestack::unwind
