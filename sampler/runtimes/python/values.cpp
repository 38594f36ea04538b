#include "sampler/runtimes/python/values.h"

#include <fmt/format.h>

#include <bit>

#include "sampler/runtimes/python/code.h"

namespace pausestack::sampler::python {
namespace {

constexpr size_t kLongestValue = 80;

std::string quoted(std::string_view text, uint64_t full_size) {
  return fmt::format("'{}'{}", text, full_size > kLongestValue ? "..." : "");
}

std::string describe(const Objects& objects, uint64_t object) {
  const std::string type = objects.type_name(object);
  const uint64_t first = objects.first_field(object);
  if (type.empty()) return "<unavailable>";
  if (type == "NoneType") return "None";
  if (const std::optional<int64_t> number = type == "bool" || type == "int" ? objects.integer(object) : std::nullopt)
    return type == "int" ? std::to_string(*number) : *number != 0 ? "True" : "False";
  if (type == "float") {
    const std::string text = fmt::to_string(std::bit_cast<double>(first));
    return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
  }
  if (type == "str") return quoted(objects.text(object, kLongestValue).value_or(""), first);
  if (type == "bytes") {
    const unwind::Buffer start =
        objects.memory().read_buffer(object + objects.layout().bytes_data, std::min(first, kLongestValue));
    return "b" + quoted(unwind::as_text(start.bytes()), first);
  }
  if (type == "list" || type == "tuple" || type == "dict") return fmt::format("<{} of {}>", type, first);
  return fmt::format("<{} at {:#x}>", type, object);
}

}  // namespace

std::string variable_name(const Objects& objects, const Code& code, size_t index) {
  if (index >= objects.first_field(code.variable_names)) return {};
  return objects.text(objects.word(code.variable_names + objects.layout().tuple_items + 8 * index)).value_or("");
}

void read_arguments(const Objects& objects, Frame& frame) {
  constexpr uint32_t kMostArguments = 32;
  for (size_t i = 0; i < std::min(frame.code->argument_count, kMostArguments); ++i) {
    uint64_t object = objects.reference(frame.address + objects.layout().frame_locals + 8 * i);
    // An argument that an inner function uses is moved into a cell.
    if (objects.minor() >= 11 && objects.type_name(object) == "cell") object = objects.first_field(object);
    frame.arguments.emplace_back(variable_name(objects, *frame.code, i), describe(objects, object));
  }
}

}  // namespace pausestack::sampler::python
