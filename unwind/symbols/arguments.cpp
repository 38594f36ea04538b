#include "unwind/symbols/arguments.h"

#include <algorithm>

#include "unwind/frames/expression.h"
#include "unwind/symbols/values.h"

namespace pausestack::unwind {
namespace {

constexpr size_t kMaxArguments = 32;
constexpr size_t kVectorSize = 16;

// The copied stack where it has the bytes, else the target as it is now.
class FrameMemory final : public Memory {
 public:
  explicit FrameMemory(const ArgumentContext& context) : context_(context) {}

  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override {
    if (const size_t size = context_.stack.read(address, out); size > 0) return size;
    read_late_ = !context_.holds_still;
    return context_.memory.read(address, out);
  }
  [[nodiscard]] bool read_late() const { return read_late_; }

 private:
  const ArgumentContext& context_;
  mutable bool read_late_ = false;
};

// Without optimisation a parameter has one location, in the frame, which holds rubbish until the prologue has filled
// it. The prologue ends at the row marked so or, with gcc, at the function's second row.
bool is_in_prologue(const DwarfIndex::Scopes& scopes, uint64_t address) {
  Dwarf_Die unit = scopes.lines;
  uint64_t start = 0;
  for_each_range(scopes.functions.front(), [&](uint64_t low, uint64_t /*high*/) { start = start == 0 ? low : start; });
  Dwarf_Lines* rows = nullptr;
  size_t count = 0;
  if (address < start || dwarf_getsrclines(&unit, &rows, &count) != 0) return false;
  for (size_t i = 0; i < count; ++i) {
    Dwarf_Addr row_address = 0;
    if (dwarf_lineaddr(dwarf_onesrcline(rows, i), &row_address) == 0 && row_address > start)
      return address < row_address;
  }
  return false;
}

class ParameterReader {
 public:
  ParameterReader(const DwarfIndex::Scopes& scopes, const ArgumentContext& context)
      : context_(context),
        address_(context.frame.point.lookup_address() - context.region.bias),
        in_prologue_(context.frame.point.exact && is_in_prologue(scopes, address_)),
        state_{context.region.module->file().architecture(),
               context.frame.registers,
               context.stack,
               context.frame.frame_address,
               std::nullopt,
               context.region.bias} {
    const auto base = evaluate(expression_of(scopes.functions.front(), DW_AT_frame_base), state_);
    if (base)
      state_.frame_base = base->kind == Location::Kind::kRegister ? state_.registers.get(base->number) : base->number;
  }

  void read_all(Dwarf_Die function, std::vector<Argument>& out) {
    std::vector<Dwarf_Die> parameters;
    for_each_child(function, [&](Dwarf_Die child) {
      if (tag_of(child) == DW_TAG_formal_parameter && parameters.size() < kMaxArguments) parameters.push_back(child);
    });
    // gcc lists those of an inlined call backwards.
    std::ranges::stable_sort(parameters, {},
                             [](Dwarf_Die die) { return reference_of(die, DW_AT_abstract_origin).value_or(die).addr; });
    for (const Dwarf_Die parameter : parameters) {
      const std::string_view name = text_of(parameter, DW_AT_name);
      const std::optional<Dwarf_Die> type = reference_of(parameter, DW_AT_type);
      if (name.empty() || !type) continue;
      const FrameMemory memory(context_);
      std::string value = show_value(*type, locate(parameter, memory), state_.architecture, memory);
      out.push_back({std::string(name.substr(0, 256)), std::move(value), memory.read_late()});
    }
  }

 private:
  [[nodiscard]] Expression expression_of(Dwarf_Die die, unsigned name, bool* is_list = nullptr) const {
    Dwarf_Attribute attribute;
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (dwarf_attr(&die, name, &attribute) == nullptr ||
        dwarf_getlocation_addr(&attribute, address_, &operations, &count, 1) != 1) {
      return {};
    }
    Dwarf_Block block;
    if (is_list != nullptr) *is_list = dwarf_formblock(&attribute, &block) != 0;
    return copy_expression(operations, count);
  }

  [[nodiscard]] ObjectBytes locate(Dwarf_Die parameter, const Memory& memory) const {
    ObjectBytes object;
    Dwarf_Attribute constant;
    if (dwarf_attr_integrate(&parameter, DW_AT_const_value, &constant) != nullptr) {
      Dwarf_Block block;
      if (dwarf_formblock(&constant, &block) == 0) {
        object.put(0, {block.data, block.length});
      } else if (const std::optional<uint64_t> number = number_of(parameter, DW_AT_const_value)) {
        object.put_integer(0, *number, sizeof *number);
      }
      return object;
    }
    bool is_list = false;
    const Expression expression = expression_of(parameter, DW_AT_location, &is_list);
    size_t offset = 0;
    for (auto first = expression.begin(); first != expression.end() && offset < ObjectBytes::kSize;) {
      const auto piece = std::ranges::find(first, expression.end(), DW_OP_piece, &Operation::code);
      const size_t size = std::min<uint64_t>(piece == expression.end() ? UINT64_MAX : piece->first, ObjectBytes::kSize);
      const std::optional<Location> location = evaluate({first, piece}, state_);
      const bool is_unset = in_prologue_ && !is_list && location && location->kind == Location::Kind::kMemory;
      if (location && !is_unset) fetch(*location, offset, size, memory, object);
      offset += size;
      first = piece == expression.end() ? piece : piece + 1;
    }
    return object;
  }

  void fetch(const Location& location, size_t offset, size_t size, const Memory& memory, ObjectBytes& object) const {
    const bool is_register = location.kind == Location::Kind::kRegister;
    const uint64_t vector = location.number - state_.architecture.first_vector_register;
    if (location.kind == Location::Kind::kMemory) {
      object.put(offset, memory.read_buffer(location.number, size).bytes());
    } else if (is_register && vector < state_.architecture.vector_registers) {
      object.in_unknown_register |= context_.frame.point.exact && context_.vector_registers.empty();
      object.put(offset, slice(context_.vector_registers, vector * kVectorSize, std::min(size, kVectorSize)));
    } else if (const std::optional<uint64_t> word = read_word(location, state_)) {
      object.put_integer(offset, *word, std::min<size_t>(size, state_.architecture.word_size));
    } else {
      object.in_unknown_register |= state_.architecture.preserves(location.number);
    }
  }

  const ArgumentContext& context_;
  uint64_t address_;
  bool in_prologue_;
  ExpressionContext state_;
};

}  // namespace

std::vector<std::vector<Argument>> read_arguments(const DwarfIndex::Scopes& scopes, const ArgumentContext& context) {
  std::vector<std::vector<Argument>> calls(scopes.functions.size());
  if (calls.empty()) return calls;
  ParameterReader reader(scopes, context);
  for (size_t i = 0; i < calls.size(); ++i) reader.read_all(scopes.functions[calls.size() - 1 - i], calls[i]);
  return calls;
}

}  // namespace pausestack::unwind
