#include "report/recording/record.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "report/recording/format.h"

namespace pausestack::report {
namespace {

constexpr size_t kMaxFields = 64;
constexpr int kMaxNesting = 16;

}  // namespace

// Takes nlohmann's events directly: building its tree would be three times slower, and deep nesting would crash it.
class Record::Parser {
 public:
  explicit Parser(Record& record) : record_(record) {}

  bool null() { return add({}); }
  bool boolean(bool value) { return add({value}); }
  bool number_integer(int64_t value) { return add({static_cast<double>(value)}); }
  bool number_unsigned(uint64_t value) { return add({value}); }
  bool number_float(double value, const std::string& /*text*/) { return add({value}); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return add({}); }
  bool string(std::string& text) {
    if (text.size() > kMaxTextSize) throw BadRecord(fmt::format("a string is longer than {} bytes", kMaxTextSize));
    return add({text});
  }
  bool key(std::string& name) {
    if (depth_ > 1) return true;
    if (record_.fields_.size() == kMaxFields) throw BadRecord(fmt::format("it has more than {} keys", kMaxFields));
    record_.fields_.push_back({name, record_.values_.size(), 0, Shape::kScalar});
    return true;
  }
  bool start_object(size_t /*size*/) {
    if (depth_ > 0) record_.fields_.back().shape = Shape::kNested;
    return enter();
  }
  bool start_array(size_t /*size*/) {
    if (depth_ == 0) return false;
    record_.fields_.back().shape = depth_ == 1 ? Shape::kList : Shape::kNested;
    return enter();
  }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return --depth_ >= 0; }
  static bool parse_error(size_t /*at*/, const std::string& /*token*/, const nlohmann::json::exception& /*error*/) {
    return false;
  }

 private:
  bool enter() {
    if (++depth_ > kMaxNesting) throw BadRecord(fmt::format("it is nested more than {} deep", kMaxNesting));
    return true;
  }
  bool add(Value value) {
    if (depth_ == 0) return false;
    if (record_.fields_.back().shape == Shape::kNested) return true;
    record_.values_.push_back(std::move(value));
    ++record_.fields_.back().count;
    return true;
  }

  Record& record_;
  int depth_ = 0;
};

// Nearly every line is a pause as the writer spells it, with whole numbers only. Taking those directly halves the
// time to read a recording. False for any other line.
bool Record::parse_pause(std::string_view line) {
  const auto take = [&line](std::string_view text) {
    const bool is_there = line.starts_with(text);
    if (is_there) line.remove_prefix(text.size());
    return is_there;
  };
  if (!take(R"({"type":"pause")")) return false;
  fields_.push_back({"type", 0, 1, Shape::kScalar});
  values_.push_back({std::string("pause")});
  static constexpr std::array<std::string_view, 6> kKeys = {R"(,"ns":)",  R"(,"weight":)", R"(,"held_us":)",
                                                            R"(,"ran":)", R"(,"still":)",  R"(,"gone":)"};
  for (const std::string_view key : kKeys) {
    if (!take(key)) continue;
    const bool is_list = take("[");
    const std::string_view name = key.substr(2, key.size() - 4);
    Field& field =
        fields_.emplace_back(Field{std::string(name), values_.size(), 0, is_list ? Shape::kList : Shape::kScalar});
    do {
      uint64_t number = 0;
      const auto [end, error] = std::from_chars(line.begin(), line.end(), number);
      if (error != std::errc()) return false;
      line = {end, line.end()};
      values_.push_back({number});
      ++field.count;
    } while (is_list && take(","));
    if (is_list && !take("]")) return false;
  }
  return line == "}";
}

bool Record::parse(std::string_view line) {
  const auto clear = [this] {
    fields_.clear();
    values_.clear();
    last_key_ = {};
  };
  clear();
  if (parse_pause(line)) return true;
  clear();
  Parser parser(*this);
  return nlohmann::json::sax_parse(line.data(), line.data() + line.size(), &parser);
}

std::span<const Record::Value> Record::find(std::string_view key, bool as_list) const {
  for (const Field& field : fields_) {
    if (field.key != key) continue;
    last_key_ = key;
    if (field.shape == Shape::kNested) throw BadRecord("it is nested more deeply than the format allows");
    if ((field.shape == Shape::kList) != as_list)
      throw BadRecord(as_list ? "an array is expected" : "an array is not expected");
    return std::span(values_).subspan(field.first, field.count);
  }
  last_key_ = key;
  return {};
}

const Record::Value& Record::operator[](std::string_view key) const {
  static const Value kMissing;
  const std::span<const Value> found = find(key, false);
  return found.empty() ? kMissing : found.front();
}

std::span<const Record::Value> Record::list(std::string_view key) const { return find(key, true); }

bool Record::Value::flag() const {
  if (const auto* value = std::get_if<bool>(&content)) return *value;
  return is_missing() ? false : throw BadRecord("true or false is expected");
}

uint64_t Record::Value::integer(uint64_t most) const {
  if (const auto* value = std::get_if<uint64_t>(&content); value != nullptr && *value <= most) return *value;
  return is_missing() ? 0 : throw BadRecord(fmt::format("a whole number from 0 to {} is expected", most));
}

double Record::Value::number(double most) const {
  if (const auto* value = std::get_if<double>(&content); value != nullptr && *value >= 0 && *value <= most)
    return *value;
  return static_cast<double>(integer(static_cast<uint64_t>(most)));
}

const std::string& Record::Value::text() const {
  static const std::string kEmpty;
  if (const auto* value = std::get_if<std::string>(&content)) return *value;
  if (!is_missing()) throw BadRecord("a string is expected");
  return kEmpty;
}

}  // namespace pausestack::report
