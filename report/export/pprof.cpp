#include <map>
#include <protozero/pbf_writer.hpp>

#include "report/export/exported_names.h"
#include "report/export/formats.h"
#include "report/export/gzip.h"
#include "report/export/thread_time.h"
#include "report/views/caveats_view.h"
#include "report/views/findings_view.h"

namespace pausestack::report {
namespace {

using Message = protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

// The field numbers of pprof's profile.proto.
namespace profile_field {
constexpr Tag kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5, kString = 6, kTime = 9,
              kDuration = 10, kPeriodType = 11, kPeriod = 12, kComment = 13, kDefaultSampleType = 14;
}
namespace type_field {
constexpr Tag kType = 1, kUnit = 2;
}
namespace sample_field {
constexpr Tag kLocations = 1, kValues = 2, kLabel = 3;
}
namespace label_field {
constexpr Tag kKey = 1, kText = 2;
}
namespace mapping_field {
constexpr Tag kId = 1, kLimit = 3, kFile = 5, kBuildId = 6, kHasFunctions = 7, kHasFiles = 8, kHasLines = 9,
              kHasInlined = 10;
}
namespace location_field {
constexpr Tag kId = 1, kMapping = 2, kAddress = 3, kLine = 4;
}
namespace line_field {
constexpr Tag kFunction = 1, kLine = 2;
}
namespace function_field {
constexpr Tag kId = 1, kName = 2, kFile = 4, kFirstLine = 5;
}

// In pprof, id 0 means none.
uint64_t number_of(Id id) { return uint64_t{id} + 1; }

class PprofBuilder {
 public:
  explicit PprofBuilder(const Profile& profile) : profile_(profile), recording_(profile.recording()), scale_(profile) {
    text("");
  }

  std::string build() && {
    add_header();
    // pprof takes the first mapping for the program.
    for (const Group& group : profile_.groups()) {
      const Id program = group.threads.empty() ? kNone : recording_.process_of(group.threads[0]).program;
      if (program != kNone) modules_.intern(program);
    }
    for (const Group& group : profile_.groups()) add_samples(group);
    for (Id id = 0; id < locations_.size(); ++id) add_location(id);
    for (Id id = 0; id < modules_.size(); ++id) add_mapping(id);
    for (Id id = 0; id < functions_.size(); ++id) add_function(id);
    for (Id id = 0; id < strings_.size(); ++id) message_.add_string(profile_field::kString, strings_[id]);
    return std::move(bytes_);
  }

 private:
  // A real frame with those inlined into it, innermost first; or just a name.
  using Location = std::pair<std::vector<Id>, std::string_view>;

  Id text(std::string_view value) { return strings_.intern(printable(value)); }

  void add_type(Tag field, std::string_view type, std::string_view unit) {
    Message message(message_, field);
    message.add_int64(type_field::kType, text(type));
    message.add_int64(type_field::kUnit, text(unit));
  }

  void add_header() {
    constexpr int64_t kSecond = 1'000'000'000;
    add_type(profile_field::kSampleType, "samples", "count");
    add_type(profile_field::kSampleType, "wall", "nanoseconds");
    add_type(profile_field::kPeriodType, "wall", "nanoseconds");
    message_.add_int64(profile_field::kDefaultSampleType, text("wall"));
    message_.add_int64(profile_field::kPeriod, scale_.nanoseconds(1));
    message_.add_int64(profile_field::kDuration, profile_.duration().count());
    const int64_t started = recording_.runs.empty() ? 0 : recording_.runs[0].started;
    if (started > 0 && started < INT64_MAX / kSecond) message_.add_int64(profile_field::kTime, started * kSecond);
    message_.add_int64(profile_field::kComment, text(headline(Diagnosis(profile_))));
    for (const std::string& caveat : caveats(profile_)) message_.add_int64(profile_field::kComment, text(caveat));
  }

  std::vector<uint64_t> locations_of(Id stack, bool chosen) {
    if (!chosen || stack == kNone) return {number_of(locations_.intern({{}, chosen ? kNoStack : kFilteredOut}))};
    std::vector<uint64_t> numbers;
    Location location;
    for (; stack != kNone; stack = recording_.stacks[stack].caller) {
      const auto [caller, frame] = recording_.stacks[stack];
      location.first.push_back(frame);
      if (recording_.frames[frame].inlined && caller != kNone) continue;
      numbers.push_back(number_of(locations_.intern(location)));
      location.first.clear();
    }
    return numbers;
  }

  void add_labels(Message& sample, const Group& group, Id thread, State state) {
    const auto add = [&](std::string_view key, std::string_view value) {
      if (value.empty()) return;
      Message label(sample, sample_field::kLabel);
      label.add_int64(label_field::kKey, text(key));
      label.add_int64(label_field::kText, text(value));
    };
    add("group", group.name);
    add("thread", recording_.threads[thread].name);
    add("tid", std::to_string(recording_.threads[thread].tid));
    add("process", recording_.process_of(thread).name);
    add("pid", std::to_string(recording_.process_of(thread).pid));
    add("state", name_of(state));
  }

  void add_samples(const Group& group) {
    std::map<std::tuple<Id, State, bool, Id>, std::pair<int64_t, double>> sums;
    for (const auto& [stay, chosen] : stretches_of(profile_, group)) {
      const Sample& sample = recording_.samples[stay.sample];
      auto& [count, weight] = sums[{stay.thread, sample.state, chosen, chosen ? sample.stack : kNone}];
      count += stay.end - stay.first;
      weight += profile_.weight(stay);
    }
    for (const auto& [key, sum] : sums) {
      const auto [thread, state, chosen, stack] = key;
      const std::vector<uint64_t> locations = locations_of(stack, chosen);
      const std::array<int64_t, 2> values = {sum.first, scale_.nanoseconds(sum.second)};
      Message sample(message_, profile_field::kSample);
      sample.add_packed_uint64(sample_field::kLocations, locations.begin(), locations.end());
      sample.add_packed_int64(sample_field::kValues, values.begin(), values.end());
      add_labels(sample, group, thread, state);
    }
  }

  void add_line(Message& location, std::string_view name, std::string_view file, uint32_t first_line, uint32_t number) {
    Message line(location, location_field::kLine);
    line.add_uint64(line_field::kFunction, number_of(functions_.intern({text(name), text(file), first_line})));
    line.add_int64(line_field::kLine, number);
  }

  void add_location(Id id) {
    const auto& [frames, name] = locations_[id];
    Message location(message_, profile_field::kLocation);
    location.add_uint64(location_field::kId, number_of(id));
    if (frames.empty()) return add_line(location, name, "", 0, 0);
    // Addresses are those in the module's file, which mean the same in every process.
    if (const Frame& holder = recording_.frames[frames.back()]; holder.module != kNone) {
      location.add_uint64(location_field::kMapping, number_of(modules_.intern(holder.module)));
      location.add_uint64(location_field::kAddress, holder.offset.value_or(0));
    }
    for (const Id frame_id : frames) {
      const Frame& frame = recording_.frames[frame_id];
      add_line(location, exported_name(profile_.places(), frame_id), exported_file(profile_.places(), frame_id),
               frame.function == kNone ? 0 : recording_.functions[frame.function].line, frame.line);
    }
  }

  void add_mapping(Id id) {
    const Module& module = recording_.modules[modules_[id]];
    Message mapping(message_, profile_field::kMapping);
    mapping.add_uint64(mapping_field::kId, number_of(id));
    mapping.add_uint64(mapping_field::kLimit, INT64_MAX);
    mapping.add_int64(mapping_field::kFile, text(module.path));
    mapping.add_int64(mapping_field::kBuildId, text(module.build_id));
    // Without these, pprof looks for the binary and names the frames anew.
    for (const Tag field :
         {mapping_field::kHasFunctions, mapping_field::kHasFiles, mapping_field::kHasLines, mapping_field::kHasInlined})
      mapping.add_bool(field, true);
  }

  void add_function(Id id) {
    const auto [name, file, first_line] = functions_[id];
    Message function(message_, profile_field::kFunction);
    function.add_uint64(function_field::kId, number_of(id));
    function.add_int64(function_field::kName, name);
    function.add_int64(function_field::kFile, file);
    function.add_int64(function_field::kFirstLine, first_line);
  }

  const Profile& profile_;
  const Recording& recording_;
  TimeScale scale_;
  std::string bytes_;
  Message message_{bytes_};
  InternTable<std::string> strings_;
  InternTable<Location> locations_;
  InternTable<Id> modules_;
  InternTable<std::tuple<Id, Id, uint32_t>> functions_;  // Name, file and first line.
};

}  // namespace

void write_pprof(std::ostream& out, const Profile& profile) { write_gzip(out, PprofBuilder(profile).build()); }

}  // namespace pausestack::report
