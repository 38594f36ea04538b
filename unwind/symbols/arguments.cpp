#include "unwind/symbols/arguments.h"

#include <algorithm>

namespace pausestack::unwind {
namespace {

constexpr size_t kMaxArguments = 32;

// The copied stack where it has the bytes, else the target as it is now.
class FrameMemory final : public Memory {
 public:
  explicit FrameMemory(const FrameContext& context) : context_(context) {}

  [[nodiscard]] size_t read(uint64_t address, std::span<uint8_t> out) const override {
    if (const size_t size = context_.stack.read(address, out); size > 0) return size;
    read_late_ = !context_.holds_still;
    return context_.memory.read(address, out);
  }
  [[nodiscard]] bool read_late() const { return read_late_; }

 private:
  const FrameContext& context_;
  mutable bool read_late_ = false;
};

void read_parameters(Dwarf_Die function, const FrameVariables& variables, const FrameContext& context,
                     std::vector<Argument>& out) {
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
    const FrameMemory memory(context);
    std::string value = show_value(*type, variables.read(parameter, memory), variables.architecture(), memory);
    out.push_back({std::string(name.substr(0, 256)), std::move(value), memory.read_late()});
  }
}

}  // namespace

std::vector<std::vector<Argument>> read_arguments(const FrameVariables& variables, const FrameContext& context) {
  const std::vector<Dwarf_Die>& functions = variables.functions();
  std::vector<std::vector<Argument>> calls(functions.size());
  for (size_t i = 0; i < calls.size(); ++i)
    read_parameters(functions[calls.size() - 1 - i], variables, context, calls[i]);
  return calls;
}

}  // namespace pausestack::unwind
