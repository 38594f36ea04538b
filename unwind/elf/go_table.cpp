#include "unwind/elf/go_table.h"

namespace pausestack::unwind {
namespace {

constexpr uint32_t kGo118 = 0xfffffff0;
constexpr uint32_t kGo120 = 0xfffffff1;
constexpr size_t kLongestGoName = 4096;
constexpr int kMostSteps = 100'000;  // In one function's table of values.
constexpr size_t kMostInlined = 128;

// Words of the table's header, of the runtime's moduledata, and 32-bit fields of a function's record.
enum HeaderWord { kFunctionCount = 0, kTextStart = 2, kNames, kUnits, kFiles, kValues, kFunctions };
enum ModuleWord { kModuleText = 22, kFunctionData118 = 38, kFunctionData120 = 40 };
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
  // A system linker merges the table into other data.
  const std::optional<uint64_t> address =
      search_sections(file, {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}, [word](Bytes bytes) {
        return (field_of(bytes, 0) == kGo118 || field_of(bytes, 0) == kGo120) &&
               field_of(bytes, 1) == (word << 24U | 1U << 16U);
      });
  if (!address) return nullptr;
  const Bytes bytes = file.bytes_at(*address);
  const auto header = [&](HeaderWord index) { return word_of(slice(bytes, 8), index, word); };
  // The runtime's description of the program starts with pointers to the table and to its names.
  const std::optional<uint64_t> module_address = search_sections(file, {".go.module", ".noptrdata"}, [&](Bytes data) {
    return word_of(data, 0, word) == *address && word_of(data, 1, word) == *address + header(kNames);
  });
  const Bytes module = module_address ? file.bytes_at(*module_address) : Bytes();

  std::unique_ptr<GoTable> table(new GoTable);
  table->has_first_lines_ = field_of(bytes, 0) == kGo120;
  table->text_ = module.empty() ? header(kTextStart) : word_of(module, kModuleText, word);
  table->names_ = slice(bytes, header(kNames));
  table->units_ = slice(bytes, header(kUnits));
  table->files_ = slice(bytes, header(kFiles));
  table->values_ = slice(bytes, header(kValues));
  table->functions_ = slice(bytes, header(kFunctions));
  table->count_ = header(kFunctionCount);
  if (!module.empty())
    table->function_data_ =
        file.bytes_at(word_of(module, table->has_first_lines_ ? kFunctionData120 : kFunctionData118, word));
  return table->text_ != 0 && table->count_ < table->functions_.size() / 8 ? std::move(table) : nullptr;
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
    end += take_varint(bytes);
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

std::vector<GoTable::Call> GoTable::calls_at(uint64_t address) const {
  const std::optional<Function> function = function_at(address);
  if (!function) return {};
  // After its fixed fields, the last of which ends in a count, a record lists its tables and then its data.
  const Bytes lists = slice(function->record, has_first_lines_ ? 44 : 40);
  const uint32_t table_count = field_of(function->record, kTableCount);
  const uint32_t indexes = table_count > kInlineIndexTable ? field_of(lists, kInlineIndexTable) : 0;
  const Bytes tree = slice(function_data_, field_of(lists, uint64_t{table_count} + kInlineTreeData));
  const Call outermost{.function = function->name,
                       .function_line = has_first_lines_ ? field_of(function->record, kFirstLine) : 0};

  std::vector<Call> calls;
  for (uint64_t offset = address - function->start; calls.size() < kMostInlined;) {
    Call& call = calls.emplace_back(place_in(*function, offset));
    const int32_t index = value_at(indexes, offset).value_or(-1);
    if (index < 0) {
      call.function = outermost.function;
      call.function_line = outermost.function_line;
      return calls;
    }
    // An entry names the inlined function, and an instruction that has the line of its call.
    const Bytes entry = slice(tree, (has_first_lines_ ? 16 : 20) * static_cast<uint64_t>(index));
    const uint32_t name = field_of(entry, has_first_lines_ ? 1 : 3);
    offset = field_of(entry, has_first_lines_ ? 2 : 4);
    if (name == 0 || load<uint8_t>(names_, name - 1) != 0 || offset >= function->end - function->start) break;
    call.function = go_name_at(names_, name);
    call.function_line = has_first_lines_ ? field_of(entry, 3) : 0;
  }
  // The line is of some inlined function, which cannot be named.
  return {outermost};
}

}  // namespace pausestack::unwind
