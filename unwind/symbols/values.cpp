#include "unwind/symbols/values.h"

#include <fmt/format.h>

#include <bit>

namespace pausestack::unwind {
namespace {

constexpr size_t kMaxStringSize = 80;
constexpr uint64_t kMaxPlausibleLength = 1ULL << 40;
constexpr const char* kNotShown = "{...}";

// Nothing means that the bytes are gone.
using Shown = std::optional<std::string>;

Dwarf_Die peel(Dwarf_Die type) {
  Dwarf_Die peeled;
  return dwarf_peel_type(&type, &peeled) == 0 ? peeled : type;
}

int64_t sign_extend(uint64_t value, uint64_t size) {
  const uint64_t spare = 64 - 8 * size;
  return static_cast<int64_t>(value << spare) >> spare;
}

bool is_char(Dwarf_Die type) { return tag_of(type) == DW_TAG_base_type && text_of(type, DW_AT_name) == "char"; }

std::string quote(std::string_view text, bool is_whole) {
  std::string quoted = "\"";
  for (const char c : text.substr(0, kMaxStringSize)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + (is_whole && text.size() <= kMaxStringSize ? "\"" : "\"...");
}

Shown show_scalar(Dwarf_Die type, const ObjectBytes& object) {
  const uint64_t size = number_of(type, DW_AT_byte_size).value_or(0);
  if (size == 0 || size > sizeof(uint64_t)) return kNotShown;
  const std::optional<uint64_t> bits = object.integer(0, size);
  if (!bits) return std::nullopt;
  switch (number_of(type, DW_AT_encoding).value_or(0)) {
    case DW_ATE_boolean:
      return *bits > 1 ? fmt::to_string(*bits) : fmt::to_string(*bits == 1);
    case DW_ATE_float:
      if (size == sizeof(float)) return fmt::to_string(std::bit_cast<float>(static_cast<uint32_t>(*bits)));
      return size == sizeof(double) ? fmt::to_string(std::bit_cast<double>(*bits)) : kNotShown;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
      return fmt::to_string(sign_extend(*bits, size));
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
      return fmt::to_string(*bits);
    default:
      return kNotShown;
  }
}

Shown show_enumerator(Dwarf_Die type, const ObjectBytes& object) {
  const uint64_t size = number_of(type, DW_AT_byte_size).value_or(0);
  const std::optional<uint64_t> bits = object.integer(0, size);
  if (!bits) return std::nullopt;
  std::string_view name;
  for_each_child(type, [&](Dwarf_Die enumerator) {
    const std::optional<uint64_t> value = number_of(enumerator, DW_AT_const_value);
    if (name.empty() && value && sign_extend(*value, size) == sign_extend(*bits, size))
      name = text_of(enumerator, DW_AT_name);
  });
  if (!name.empty()) return std::string(name.substr(0, kMaxStringSize));
  const std::optional<Dwarf_Die> underlying = reference_of(type, DW_AT_type);
  return underlying ? show_scalar(peel(*underlying), object) : fmt::to_string(*bits);
}

// Which word holds the pointer and which the length, in the string classes of libstdc++.
struct StringLayout {
  uint64_t pointer, length;
};

std::optional<StringLayout> string_layout(Dwarf_Die type, const Architecture& architecture) {
  const std::string_view name = text_of(type, DW_AT_name);
  const uint64_t word = architecture.word_size;
  bool is_view = false;
  bool is_string = dwarf_hasattr(&type, DW_AT_declaration) != 0;  // clang leaves the members to the library.
  if (!name.starts_with("basic_string<char,") && !name.starts_with("basic_string_view<char,")) return std::nullopt;
  for_each_child(type, [&](Dwarf_Die member) {
    const std::string_view member_name = text_of(member, DW_AT_name);
    is_view |= member_name == "_M_len";
    is_string |= member_name == "_M_string_length";
  });
  if (is_view) return StringLayout{word, 0};
  return is_string && name.starts_with("basic_string<") ? std::optional(StringLayout{0, word}) : std::nullopt;
}

Shown show_string(StringLayout layout, const ObjectBytes& object, const Architecture& architecture,
                  const Memory& memory) {
  const std::optional<uint64_t> pointer = object.integer(layout.pointer, architecture.word_size);
  const std::optional<uint64_t> length = object.integer(layout.length, architecture.word_size);
  if (!pointer || !length) return std::nullopt;
  if (*length == 0) return quote({}, true);
  const size_t wanted = std::min<uint64_t>(*length, kMaxStringSize);
  const Buffer text = memory.read_buffer(*pointer, wanted);
  if (text.size() < wanted || *length > kMaxPlausibleLength) return "unreadable";
  return quote(as_text(text.bytes()), *length == wanted);
}

Shown show_pointer(Dwarf_Die type, const ObjectBytes& object, const Architecture& architecture, const Memory& memory) {
  const std::optional<uint64_t> address = object.integer(0, architecture.word_size);
  if (!address) return std::nullopt;
  const std::optional<Dwarf_Die> target = reference_of(type, DW_AT_type);
  const bool is_reference = tag_of(type) != DW_TAG_pointer_type;
  if (*address != 0 && target && !is_reference && is_char(peel(*target))) {
    const Buffer buffer = memory.read_buffer(*address, kMaxStringSize + 1);
    const std::string_view text = as_text(buffer.bytes());
    const size_t end = text.find('\0');
    if (!text.empty()) return quote(text.substr(0, end), end != std::string_view::npos);
  }
  if (target && is_reference) {
    const Dwarf_Die referent = peel(*target);
    const int tag = tag_of(referent);
    if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type || string_layout(referent, architecture)) {
      ObjectBytes contents;
      contents.put(0, memory.read_buffer(*address, ObjectBytes::kSize).bytes());
      return contents.integer(0, 1) ? show_value(referent, contents, architecture, memory) : "unreadable";
    }
  }
  return fmt::format("{}{:#x}", is_reference ? "@" : "", *address);
}

Shown show(Dwarf_Die type, const ObjectBytes& object, const Architecture& architecture, const Memory& memory) {
  switch (tag_of(type)) {
    case DW_TAG_base_type:
      return show_scalar(type, object);
    case DW_TAG_enumeration_type:
      return show_enumerator(type, object);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      return show_pointer(type, object, architecture, memory);
    default:
      const std::optional<StringLayout> layout = string_layout(type, architecture);
      return layout ? show_string(*layout, object, architecture, memory) : kNotShown;
  }
}

}  // namespace

void ObjectBytes::put(size_t offset, Bytes bytes) {
  for (size_t i = 0; i < bytes.size() && offset + i < kSize; ++i) {
    bytes_[offset + i] = bytes[i];
    known_.set(offset + i);
  }
}

void ObjectBytes::put_integer(size_t offset, uint64_t value, size_t size) {
  put(offset, slice(std::bit_cast<std::array<uint8_t, sizeof value>>(value), 0, size));
}

std::optional<uint64_t> ObjectBytes::integer(uint64_t offset, uint64_t size) const {
  if (size == 0 || size > sizeof(uint64_t) || offset > kSize - size) return std::nullopt;
  uint64_t value = 0;
  for (size_t i = size; i-- > 0;) {
    if (!known_[offset + i]) return std::nullopt;
    value = value << 8U | bytes_[offset + i];
  }
  return value;
}

std::string show_value(Dwarf_Die type, const ObjectBytes& object, const Architecture& architecture,
                       const Memory& memory) {
  return show(peel(type), object, architecture, memory)
      .value_or(object.in_unknown_register ? "unavailable" : "optimized out");
}

}  // namespace pausestack::unwind
