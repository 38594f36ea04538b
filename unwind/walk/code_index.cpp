#include "unwind/walk/code_index.h"

#include <algorithm>

#include "unwind/cfi/cfi_table.h"
#include "unwind/walk/code_patterns.h"

namespace pausestack::unwind {
namespace {

constexpr uint64_t kEntryCodeSize = 64;

uint64_t key(CodePoint point) { return point.pc << 1U | (point.exact ? 1U : 0U); }

// Go's CFI describes neither the ends of its stacks nor the moves between them.
void mark_go_routine(std::string_view name, Site& site) {
  if (!name.starts_with("runtime.") && !name.starts_with("time.now")) return;
  name.remove_prefix(name.find('.') + 1);
  name = name.substr(0, name.find(".abi0"));
  const auto is_any = [name](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  site.is_root = is_any({"goexit", "mstart", "rt0_go", "mcall", "morestack", "clone"});
  site.switches_stack = is_any({"systemstack", "asmcgocall", "nanotime1", "walltime", "now"});
}

// Nor does it say where the frame pointer is saved. That is just below the return address once a frame is built, and
// `layout` tells whether it is.
void add_go_frame_pointer(const Architecture& architecture, const FrameLayout* layout, FrameRule& rule) {
  const int64_t word = architecture.word_size;
  const auto is_fp = [&](const FrameRule::Saved& saved) { return saved.reg == architecture.frame_pointer; };
  if (!architecture.is_64_bit() || rule.offset <= word || std::ranges::any_of(rule.saved, is_fp)) return;
  if (layout == nullptr || layout->from_fp)
    rule.saved.push_back({.reg = architecture.frame_pointer, .offset = -2 * word});
}

}  // namespace

size_t CodeIndex::Code::read(uint64_t address, std::span<uint8_t> out) const {
  const CodeRegion* region = space_.find(address);
  if (region == nullptr || !region->module) return live_->read(address, out);
  const Bytes bytes = slice(region->module->file().bytes_at(address - region->bias), 0, out.size());
  std::ranges::copy(bytes, out.begin());
  return bytes.size();
}

CodeIndex::CodeIndex(std::shared_ptr<const AddressSpace> space, std::shared_ptr<const Memory> live)
    : space_(std::move(space)), code_(*space_, std::move(live)), decoder_(space_->architecture(), code_) {}

const Site& CodeIndex::site(CodePoint point) {
  if (const auto known = sites_.find(key(point)); known != sites_.end()) return known->second;
  const CodeRegion* region = space_->find(point.lookup_address());
  if (region == nullptr) return unmapped_site_;
  if (region->module) return sites_.emplace(key(point), inspect(point)).first->second;
  generated_site_.region = region;
  return generated_site_;
}

Site CodeIndex::inspect(CodePoint point) {
  const Architecture& architecture = space_->architecture();
  Site site{.region = space_->find(point.lookup_address())};
  Module& module = *site.region->module;
  const uint64_t address = point.lookup_address() - site.region->bias;
  if (!point.exact) site.call = call_before(point.pc);

  site.rule = signal_return_rule(architecture, code_, point);
  if (!site.rule) site.rule = module.cfi().find(address);
  site.is_trampoline = site.rule && site.rule->is_signal_frame;
  const uint64_t entry = module.file().entry_point();
  site.is_root = site.rule ? site.rule->is_root
                           : (entry != 0 && address - entry < kEntryCodeSize &&
                              function_start(point).value_or(0) <= entry + site.region->bias) ||
                                 (!point.exact && follows_clone(code_, point.pc));
  // The lazy binder has the same instruction, but unlike this routine it has a caller and CFI that leads there.
  if (!site.call && (!point.exact || !site.rule) && is_context_start(architecture, code_, point.pc))
    site.is_root = site.is_trampoline = true;
  if (module.is_go()) {
    if (const Symbol* symbol = module.symbols().find(address)) mark_go_routine(symbol->name, site);
    if (site.rule) add_go_frame_pointer(architecture, point.exact ? &layout(point) : nullptr, *site.rule);
  }
  return site;
}

std::optional<Instruction> CodeIndex::call_before(uint64_t pc) {
  // Every call without a prefix has one of these lengths, and starts with e8 or ff.
  for (const unsigned length : {5U, 6U, 2U, 3U, 7U, 4U}) {
    const uint64_t opcode = code_.read_integer(pc - length, 1).value_or(0);
    if (opcode != 0xff && (opcode != 0xe8 || length != 5)) continue;
    const std::optional<Instruction> call = decoder_.decode(pc - length);
    if (!call || call->kind != Instruction::Kind::kCall || call->size != length) continue;
    if (!call->target || space_->find(*call->target) != nullptr) return call;
  }
  return std::nullopt;
}

std::optional<uint64_t> CodeIndex::function_start(CodePoint point) {
  const CodeRegion* region = space_->find(point.lookup_address());
  if (region == nullptr || !region->module) return std::nullopt;
  Module& module = *region->module;
  const uint64_t address = point.lookup_address() - region->bias;
  std::optional<uint64_t> start;
  if (const Symbol* symbol = module.symbols().find(address)) {
    // The cold part of a function is entered with its frame already built.
    if (symbol->name.find(".cold") == std::string_view::npos) start = symbol->address;
  } else if (module.cfi().find(address)) {
    start = module.cfi().function_start(address);
  }
  return start ? std::optional(*start + region->bias) : std::nullopt;
}

const FrameLayout& CodeIndex::trace(uint64_t entry, CodePoint point) {
  const auto [known, is_new] = layouts_.try_emplace({entry, key(point)});
  if (is_new) known->second = trace_from_entry(decoder_, entry, point, function_start(point));
  return known->second;
}

const FrameLayout& CodeIndex::layout(CodePoint point) {
  static const FrameLayout kUnknown;
  const std::optional<uint64_t> start = function_start(point);
  return start ? trace(*start, point) : kUnknown;
}

const FrameLayout* CodeIndex::layout_after(const Instruction& call, CodePoint point) {
  return call.target && site(point).in_module() ? &trace(*call.target, point) : nullptr;
}

bool CodeIndex::may_lead_to(const Instruction& call, CodePoint point) {
  if (!call.target || call.target == function_start(point)) return true;
  const FrameLayout* layout = layout_after(call, point);
  return layout == nullptr || layout->reached || layout->may_leave;
}

const std::vector<FrameRule>& CodeIndex::return_rules(CodePoint point) {
  if (!site(point).in_module()) return generated_rules_ = trace_to_return(decoder_, point);
  const auto [known, is_new] = return_rules_.try_emplace(key(point));
  if (is_new) known->second = trace_to_return(decoder_, point);
  return known->second;
}

bool CodeIndex::is_linker_stub(CodePoint point) {
  const Site& here = site(point);
  return here.in_module() && std::ranges::any_of(here.region->module->file().sections(), [&](const Section& section) {
           return (section.name.starts_with(".plt") || section.name == ".iplt") &&
                  point.pc - here.region->bias - section.address < section.size;
         });
}

}  // namespace pausestack::unwind
