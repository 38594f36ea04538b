#include "unwind/elf/go_table.h"

#include <algorithm>

#include "unwind/elf/file_pointers.h"

namespace pausestack::unwind {
namespace {

constexpr uint32_t kGo118 = 0xfffffff0;
constexpr uint32_t kGo120 = 0xfffffff1;
constexpr size_t kLongestGoName = 4096;
constexpr int kMostSteps = 100'000;  // In one function's table of values.
constexpr size_t kMostInlined = 128;

// Words of the table's header, of the runtime's moduledata, and 32-bit fields of a function's record.
enum HeaderWord { kFunctionCount = 0, kTextStart = 2, kNames, kUnits, kFiles, kValues, kFunctions };
enum ModuleWord { kModuleText = 22, kFirstFunctionData = 38, kLastFunctionData = 50 };
enum RecordField { kName = 1, kFrameSizes = 4, kFileTable, kLineTable, kTableCount, kUnit, kFirstLine };
constexpr uint32_t kInlineIndexTable = 2;
constexpr uint32_t kInlineTreeData = 3;

uint32_t field_of(Bytes bytes, uint64_t index) { return load<uint32_t>(bytes, 4 * index).value_or(0); }

uint64_t word_of(Bytes bytes, uint64_t index, unsigned word_size) {
  return word_size == 8 ? load<uint64_t>(bytes, 8 * index).value_or(0) : field_of(bytes, index);
}

std::string_view go_name_at(Bytes strings, uint64_t offset) {
  return string_at(slice(strings, offset, kLongestGoName), 0);
}

// The address of the first aligned word, in the sections with these names, for whose bytes onward `is_wanted` holds.
template <typename Wanted>
std::optional<uint64_t> search_sections(const ElfFile& file, std::initializer_list<std::string_view> names,
                                        Wanted is_wanted) {
  for (const std::string_view name : names) {
    const Section* section = file.section(name);
    for (size_t at = 0; section != nullptr && at < section->bytes.size(); at += file.architecture().word_size) {
      if (is_wanted(section->bytes.subspan(at))) return section->address + at;
    }
  }
  return std::nullopt;
}

uint32_t take_varint(Bytes& bytes) {
  uint32_t value = 0;
  for (unsigned shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
    const uint32_t byte = bytes.front();
    bytes = bytes.subspan(1);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace

std::unique_ptr<GoTable> GoTable::find(const ElfFile& file) {
  const unsigned word = file.architecture().word_size;
  const unsigned unit = file.architecture().instruction_alignment;
  // A system linker merges the table into other data.
  const std::optional<uint64_t> address =
      search_sections(file, {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}, [=](Bytes bytes) {
        return (field_of(bytes, 0) == kGo118 || field_of(bytes, 0) == kGo120) &&
               field_of(bytes, 1) == (word << 24U | unit << 16U);
      });
  if (!address) return nullptr;
  const Bytes bytes = file.bytes_at(*address);
  const auto header = [&](HeaderWord index) { return word_of(slice(bytes, 8), index, word); };
  // The runtime's description of the program starts with pointers to the table and to its names.
  const FilePointers pointers(file);
  const std::vector<uint64_t> places = pointers.to(*address);
  const auto module = std::ranges::find_if(
      places, [&](uint64_t place) { return pointers.at(place + word) == *address + header(kNames); });
  const auto module_word = [&](uint64_t index) { return pointers.at(*module + index * word); };

  std::unique_ptr<GoTable> table(new GoTable);
  table->has_first_lines_ = field_of(bytes, 0) == kGo120;
  table->code_unit_ = unit;
  table->text_ = module == places.end() ? header(kTextStart) : module_word(kModuleText);
  table->names_ = slice(bytes, header(kNames));
  table->units_ = slice(bytes, header(kUnits));
  table->files_ = slice(bytes, header(kFiles));
  table->values_ = slice(bytes, header(kValues));
  table->functions_ = slice(bytes, header(kFunctions));
  table->count_ = header(kFunctionCount);
  if (table->text_ == 0 || table->count_ >= table->functions_.size() / 8) return nullptr;

  // Releases move the pointer to the functions' data, and keep the table's magic number.
  for (uint64_t index = kFirstFunctionData; module != places.end() && index <= kLastFunctionData; ++index) {
    table->function_data_ = file.bytes_at(module_word(index));
    if (table->has_sound_inlining()) return table;
  }
  table->function_data_ = {};
  return table;
}

bool GoTable::has_sound_inlining() const {
  constexpr size_t kMostFunctions = 1000;
  constexpr size_t kEnough = 32;
  size_t checked = 0;
  for (size_t index = 0; index < std::min(count_, kMostFunctions) && checked < kEnough; ++index) {
    const Function candidate = function(index);
    if (inline_indexes(candidate) == 0) continue;
    const std::optional<InlinedCall> call = inlined_call(candidate, 0);
    if (!call) return false;
    // Any run of zeros reads as a call of the first name.
    if (call->function != go_name_at(names_, 0)) ++checked;
  }
  return checked > 0;
}

GoTable::Function GoTable::function(size_t index) const {
  const Bytes record = slice(functions_, field_of(functions_, 2 * index + 1));
  return {text_ + field_of(functions_, 2 * index), text_ + field_of(functions_, 2 * index + 2),
          go_name_at(names_, field_of(record, kName)), record};
}

std::optional<GoTable::Function> GoTable::function_at(uint64_t address) const {
  size_t low = 0;
  for (size_t high = count_; high - low > 1;) {
    const size_t middle = low + (high - low) / 2;
    (text_ + field_of(functions_, 2 * middle) <= address ? low : high) = middle;
  }
  const Function found = function(low);
  return count_ > 0 && address >= found.start && address < found.end ? std::optional(found) : std::nullopt;
}

// A table is pairs of a change of the value, in zigzag form, and the length of code for which it then holds.
std::optional<int32_t> GoTable::value_at(uint32_t table, uint64_t offset) const {
  Bytes bytes = table == 0 ? Bytes() : slice(values_, table);
  uint32_t value = UINT32_MAX;
  uint64_t end = 0;
  for (int step = 0; step < kMostSteps && !bytes.empty(); ++step) {
    const uint32_t change = take_varint(bytes);
    if (change == 0 && step > 0) break;
    value += (change >> 1U) ^ -(change & 1U);
    end += code_unit_ * take_varint(bytes);
    if (offset < end) return static_cast<int32_t>(value);
  }
  return std::nullopt;
}

std::optional<int32_t> GoTable::frame_size_at(uint64_t address) const {
  const std::optional<Function> function = function_at(address);
  return function ? value_at(field_of(function->record, kFrameSizes), address - function->start) : std::nullopt;
}

GoTable::Call GoTable::place_in(const Function& function, uint64_t offset) const {
  const int32_t file = value_at(field_of(function.record, kFileTable), offset).value_or(-1);
  const int32_t line = value_at(field_of(function.record, kLineTable), offset).value_or(-1);
  const std::optional<uint32_t> name = load<uint32_t>(units_, 4 * (uint64_t{field_of(function.record, kUnit)} + file));
  if (file < 0 || line < 0 || !name) return {};
  return {.file = go_name_at(files_, *name), .line = static_cast<uint32_t>(line)};
}

// After its fixed fields, the last of which ends in a count, a record lists its tables and then its data.
uint32_t GoTable::listed(const Function& function, uint64_t index) const {
  return field_of(slice(function.record, has_first_lines_ ? 44 : 40), index);
}

uint32_t GoTable::inline_indexes(const Function& function) const {
  return field_of(function.record, kTableCount) > kInlineIndexTable ? listed(function, kInlineIndexTable) : 0;
}

std::optional<GoTable::InlinedCall> GoTable::inlined_call(const Function& function, uint64_t index) const {
  const uint64_t table_count = field_of(function.record, kTableCount);
  const Bytes tree = slice(function_data_, listed(function, table_count + kInlineTreeData));
  const uint64_t entry_size = has_first_lines_ ? 16 : 20;
  const Bytes entry = slice(tree, entry_size * index);
  const uint32_t name = field_of(entry, has_first_lines_ ? 1 : 3);
  const uint32_t offset = field_of(entry, has_first_lines_ ? 2 : 4);
  const bool starts_name = name == 0 || load<uint8_t>(names_, name - 1) == 0;
  if (entry.size() < entry_size || !starts_name || offset >= function.end - function.start) return std::nullopt;
  return InlinedCall{go_name_at(names_, name), has_first_lines_ ? field_of(entry, 3) : 0, offset};
}

std::vector<GoTable::Call> GoTable::calls_at(uint64_t address) const {
  const std::optional<Function> function = function_at(address);
  if (!function) return {};
  const Call outermost{.function = function->name,
                       .function_line = has_first_lines_ ? field_of(function->record, kFirstLine) : 0};
  std::vector<Call> calls;
  for (uint64_t offset = address - function->start; calls.size() < kMostInlined;) {
    Call& call = calls.emplace_back(place_in(*function, offset));
    const int32_t index = value_at(inline_indexes(*function), offset).value_or(-1);
    if (index < 0) {
      call.function = outermost.function;
      call.function_line = outermost.function_line;
      return calls;
    }
    const std::optional<InlinedCall> inlined = inlined_call(*function, index);
    if (!inlined) break;
    call.function = inlined->function;
    call.function_line = inlined->function_line;
    offset = inlined->call_offset;
  }
  // The line is of some inlined function, which cannot be named.
  return {outermost};
}

}  // namespace pausestack::unwind
