#include "unwind/cfi/cfi_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <utility>

#include "unwind/frames/instruction_set.h"

namespace pausestack::unwind {
namespace {

constexpr size_t kSearchEntrySize = 8;

void read_register_rule(Dwarf_Frame* frame, unsigned reg, unsigned column, const Architecture& architecture,
                        FrameRule& rule) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, static_cast<int>(column), storage.data(), &ops, &count) != 0) {
    rule.saved.push_back({reg, 0, {}, true});
  } else if (count == 0) {
    // "Undefined" or "same value". libdw 0.188 calls an unsaved rbx undefined, so only the pc's rule is believed.
    if (reg != architecture.program_counter) return;
    rule.is_root = ops != nullptr;
    if (!rule.is_root && architecture.link_register) rule.saved.push_back({.reg = reg, .holder = column});
  } else if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
    rule.saved.push_back({reg, static_cast<int64_t>(ops[1].number), {}, false});
  } else {
    rule.saved.push_back({reg, 0, copy_expression(ops, count), false});
  }
}

std::optional<FrameRule> read_rule(Dwarf_CFI* cfi, uint64_t address, const Architecture& architecture) {
  Dwarf_Frame* frame = nullptr;
  if (cfi == nullptr || dwarf_cfi_addrframe(cfi, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);

  FrameRule rule;
  const int return_column = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (return_column < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0) return std::nullopt;
  if (count == 1 && ops->atom == DW_OP_bregx) {
    rule.base = static_cast<unsigned>(ops->number);
    rule.offset = static_cast<int64_t>(ops->number2);
  } else {
    rule.expression = copy_expression(ops, count);
  }
  for (unsigned reg = 0; reg < architecture.program_counter; ++reg) {
    // A call has overwritten the caller's link register.
    if (reg == architecture.link_register && !rule.is_signal_frame) continue;
    // libdw gives sp the rule "is the frame address" unless the code says otherwise, as longjmp does.
    const size_t before = rule.saved.size();
    read_register_rule(frame, reg, reg, architecture, rule);
    const bool is_default =
        reg == architecture.stack_pointer && rule.saved.size() > before && !rule.saved.back().expression.empty() &&
        rule.saved.back().expression.front().code == DW_OP_call_frame_cfa && rule.saved.back().expression.size() == 2 &&
        rule.saved.back().expression.back().code == DW_OP_stack_value;
    if (is_default) rule.saved.pop_back();
  }
  read_register_rule(frame, architecture.program_counter, static_cast<unsigned>(return_column), architecture, rule);
  return rule;
}

}  // namespace

CfiTable::CfiTable(const ElfFile& file, std::function<const ElfFile&()> debug_file, const GoTable* go_table)
    : file_(file),
      debug_file_(std::move(debug_file)),
      go_table_(go_table),
      eh_frame_(dwarf_getcfi_elf(file.handle())) {}

CfiTable::~CfiTable() { dwarf_cfi_end(eh_frame_); }

std::optional<FrameRule> CfiTable::find(uint64_t address) {
  if (auto rule = read_rule(eh_frame_, address, file_.architecture())) return rule;
  if (debug_file_) {
    const auto source = std::exchange(debug_file_, nullptr);
    debug_frame_ =
        DwarfFile::open(file_.section(".debug_frame") != nullptr ? file_ : source(), DwarfFile::Job::kFrames);
  }
  const Architecture& architecture = file_.architecture();
  if (auto rule = debug_frame_ ? read_rule(dwarf_getcfi(debug_frame_->handle()), address, architecture) : std::nullopt)
    return rule;
  const std::optional<int32_t> size = go_table_ != nullptr ? go_table_->frame_size_at(address) : std::nullopt;
  return size ? std::optional(architecture.instructions.go_frame_rule(*size)) : std::nullopt;
}

std::optional<uint64_t> CfiTable::function_start(uint64_t address) const {
  const Bytes table = frame_search_table(file_);
  std::optional<uint64_t> best;
  for (size_t low = 0, high = table.size() / kSearchEntrySize; low < high;) {
    const size_t middle = low + (high - low) / 2;
    const uint64_t start = file_.segment(PT_GNU_EH_FRAME)->address +
                           static_cast<uint64_t>(load<int32_t>(table, middle * kSearchEntrySize).value_or(0));
    if (start <= address) {
      best = start;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return best;
}

Bytes frame_search_table(const ElfFile& file) {
  const Segment* segment = file.segment(PT_GNU_EH_FRAME);
  if (segment == nullptr) return {};
  const Bytes header = slice(file.image(), segment->offset, segment->file_size);
  // Version 1, then the encodings that every linker uses: pcrel sdata4, udata4 and datarel sdata4.
  if (!as_text(header).starts_with("\x01\x1b\x03\x3b")) return {};
  return slice(header, 12, load<uint32_t>(header, 8).value_or(0) * kSearchEntrySize);
}

}  // namespace pausestack::unwind
