#include "report/export/page_data.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "report/analysis/call_tree.h"
#include "report/analysis/holders.h"
#include "report/analysis/library_work.h"
#include "report/analysis/timeline.h"
#include "report/export/exported_names.h"
#include "report/export/thread_time.h"
#include "report/json.h"
#include "report/views/caveats_view.h"
#include "report/views/core_text.h"
#include "report/views/findings_view.h"
#include "report/views/stack_text.h"
#include "report/views/time_view.h"
#include "report/words/frame_text.h"
#include "report/words/wait_text.h"

namespace pausestack::report {
namespace {

constexpr uint64_t kContextLines = 6;
constexpr size_t kMostHolders = 3;

// The page gets its own, smaller tables. These give an id its place there, and -1 for none.
int64_t renumber(InternTable<Id>& table, Id id) { return id == kNone ? -1 : int64_t{table.intern(id)}; }

class PageData {
 public:
  PageData(const Profile& profile, RecordingSources& sources)
      : profile_(profile),
        recording_(profile.recording()),
        places_(profile.places()),
        sources_(sources),
        diagnosis_(profile, std::nullopt) {}

  // Each table is written after those that refer to it.
  Json build() {
    Json data = verdict_json();
    data["stacks"] = stacks_json();
    data["pauses"] = pauses_json();
    data["groups"] = Json::array();
    for (const Group& group : profile_.groups()) {
      if (!group.stays.empty() || !group.parked_stays.empty()) data["groups"].push_back(group_json(group));
    }
    data["samples"] = samples_json();
    data["activities"] = Json::array();
    for (Id id = 0; id < activities_.size(); ++id) data["activities"].push_back(activities_[id]);
    data["frames"] = frames_json();
    data["files"] = Json::array();
    for (Id id = 0; id < files_.size(); ++id) data["files"].push_back(file_json(files_[id]));
    return data;
  }

 private:
  [[nodiscard]] Json verdict_json() const {
    const Evidence& shown = diagnosis_.shown();
    const Verdict& verdict = diagnosis_.asked().verdict;
    const Look look{.width = 140};
    std::ostringstream text;
    const bool is_idle = diagnosis_.has(FindingKind::kIdle);
    if (shown.profile.is_from_core()) print_core_details(text, shown.profile, shown.verdict, look);
    print_grounds(text, diagnosis_, look);
    print_peers(text, shown, look);
    print_waits(text, shown, look);
    Json findings = Json::array();
    for (const Finding& finding : diagnosis_.findings())
      findings.push_back({{"text", finding.text}, {"next", finding.next}});
    return {{"verdict", verdict.kind == Verdict::Kind::kNoSamples ? ""
                        : is_idle                                 ? "idle"
                                                                  : name_of(verdict.kind)},
            {"headline", headline(diagnosis_)},
            {"findings", findings},
            {"details", text.str()},
            {"caveats", caveats(profile_)},
            {"scope", printable(profile_.filter().describe_scope())},
            {"choice", printable(profile_.filter().describe_choice())}};
  }

  // A caller keeps a lower number than its callees, so that the page can search all stacks in one pass.
  Json stacks_json() {
    std::vector<bool> is_used(recording_.stacks.size());
    for (const Stay& stay : chosen_stays(profile_, true)) {
      for (Id id = recording_.samples[stay.sample].stack; id != kNone && !is_used[id];
           id = recording_.stacks[id].caller)
        is_used[id] = true;
    }
    std::vector<int64_t> callers;
    std::vector<int64_t> frames;
    for (Id id = 0; id < is_used.size(); ++id) {
      if (!is_used[id]) continue;
      stacks_.intern(id);
      callers.push_back(renumber(stacks_, recording_.stacks[id].caller));
      frames.push_back(renumber(frames_, recording_.stacks[id].frame));
    }
    return {{"caller", callers}, {"frame", frames}};
  }

  // Merged runs are laid end to end.
  [[nodiscard]] Json pauses_json() const {
    using Microseconds = std::chrono::duration<double, std::micro>;
    std::vector<int64_t> times;
    std::vector<double> weights;
    double start = 0;
    auto run = recording_.runs.begin();
    for (const Id id : profile_.pauses()) {
      for (; id >= run->end_pause && run + 1 != recording_.runs.end(); ++run)
        start += Microseconds(run->duration).count();
      times.push_back(std::llround(start + Microseconds(recording_.pauses()[id].time).count()));
      weights.push_back(recording_.pauses()[id].weight);
    }
    return {{"us", times}, {"weight", weights}};
  }

  Json rows_json(const Group& group, Grain grain) {
    const std::map<Id, std::vector<HolderPlace>> holders = find_holders(profile_, group, grain);
    Json rows = Json::array();
    for (const Row& row : tally(profile_, group, grain, true)) {
      const Share share = group.share(row.cost.weight);
      Json json = {{"frame", renumber(frames_, row.frame)},
                   {"fraction", share.fraction},
                   {"low", share.low},
                   {"high", share.high},
                   {"running", group.share(row.cost.running).fraction},
                   {"threads", group.mean_threads(row.cost.weight)}};
      if (const auto found = holders.find(row.key); found != holders.end()) {
        for (const auto& [frame, fraction, weight] :
             std::span(found->second).first(std::min(found->second.size(), kMostHolders))) {
          if (frame != kNone)
            json["holders"].push_back(fmt::format("{} ({})", place_text(places_, frame, grain), percent(fraction)));
        }
      }
      rows.push_back(std::move(json));
    }
    return rows;
  }

  void add_threads(Json& threads, const std::vector<Stay>& stays, bool parked) {
    std::map<Id, std::vector<int64_t>> by_thread;  // Sample, first pause, count of pauses; and so on.
    for (const Stay& stay : stays) {
      const Sample& sample = recording_.samples[stay.sample];
      const Id activity = activities_.intern(activity_text(recording_, sample, stay.thread));
      const auto first = std::ranges::lower_bound(profile_.pauses(), stay.first) - profile_.pauses().begin();
      std::vector<int64_t>& numbers = by_thread[stay.thread];
      numbers.insert(numbers.end(), {samples_.intern({stay.sample, activity}), first, stay.end - stay.first});
    }
    for (const auto& [thread, numbers] : by_thread)
      threads.push_back({{"name", exported_thread(recording_, thread)}, {"parked", parked}, {"stays", numbers}});
  }

  Json group_json(const Group& group) {
    Json threads = Json::array();
    add_threads(threads, group.stays, false);
    add_threads(threads, group.parked_stays, true);
    Json work = Json::array();
    for (const LibraryWork& item : find_library_work(profile_, group)) {
      work.push_back(fmt::format("{} {}, from {}", percent(group.share(item.weight).fraction), printable(item.name),
                                 count_of(item.call_sites, "line")));
    }
    return {{"name", printable(group.name)},
            {"active", group.threads.size()},
            {"parked", group.parked.size()},
            {"total", group.total},
            {"chosen", group.chosen},
            {"time", time_split_text(diagnosis_.asked().usage.split(group.threads))},
            {"libraryWork", std::move(work)},
            {"threads", std::move(threads)},
            {"rows", {{"line", rows_json(group, Grain::kLine)}, {"function", rows_json(group, Grain::kFunction)}}}};
  }

  Json samples_json() {
    Json samples = Json::array();
    for (Id id = 0; id < samples_.size(); ++id) {
      const Sample& sample = recording_.samples[samples_[id].first];
      const Wait* wait = recording_.wait_of(sample);
      const bool wants_lock = sample.state == State::kSleeping && wait != nullptr && wait->is_for_lock();
      Json json = {{"stack", renumber(stacks_, sample.stack)},
                   {"state", wants_lock ? "lock" : name_of(sample.state)},
                   {"activity", samples_[id].second}};
      if (sample.end != End::kComplete) json["end"] = end_text(sample.end);
      if (sample.arguments != kNone) {
        for (const Argument& argument : recording_.arguments[sample.arguments]) {
          json["arguments"].push_back({{"depth", argument.depth},
                                       {"text", printable(argument.name + " = " + argument.value) +
                                                    (argument.read_late ? " (read after the pause)" : "")}});
        }
      }
      samples.push_back(std::move(json));
    }
    return samples;
  }

  Json frames_json() {
    Json frames = Json::array();
    for (Id index = 0; index < frames_.size(); ++index) {
      const Id id = frames_[index];
      const Frame& frame = recording_.frames[id];
      const std::string name = function_text(places_, id);
      Json json = {{"name", name},
                   {"location", location_text(places_, id)},
                   {"file", renumber(files_, frame.file)},
                   {"line", frame.line},
                   {"key", {{"line", places_.key(id, Grain::kLine)}, {"function", places_.key(id, Grain::kFunction)}}}};
      if (std::string full = function_text(places_, id, true); full != name) json["fullName"] = std::move(full);
      if (places_.is_library(id)) json["library"] = true;
      if (frame.inlined) json["inlined"] = true;
      if (frame.guessed) json["guessed"] = true;
      if (frame.file != kNone && frame.line != 0) sampled_lines_[frame.file][frame.line] |= !places_.is_library(id);
      frames.push_back(std::move(json));
    }
    return frames;
  }

  // The page is made to be passed on, so it gets the lines around the user's sampled ones and not whole files.
  Json file_json(Id file) {
    const auto recorded = recording_.sources.find(file);
    std::map<uint64_t, std::string> lines;
    for (const auto& [number, is_own] : sampled_lines_[file]) {
      std::string& line = lines[number];
      if (recorded != recording_.sources.end() && recorded->second.lines.contains(number))
        line = printable_source(recorded->second.lines.at(number));
      const SourceText* text = is_own ? sources_.text(file) : nullptr;
      if (text == nullptr) continue;
      const uint64_t last = std::min<uint64_t>(number + kContextLines, text->lines.size());
      for (uint64_t near = number > kContextLines ? number - kContextLines : 1; near <= last; ++near)
        lines[near] = printable_source(text->lines[near - 1]);
    }
    return {{"path", printable(recording_.files[file])}, {"lines", lines}};
  }

  const Profile& profile_;
  const Recording& recording_;
  const Places& places_;
  RecordingSources& sources_;
  Diagnosis diagnosis_;
  InternTable<Id> stacks_, frames_, files_;
  InternTable<std::string> activities_;
  InternTable<std::pair<Id, Id>> samples_;                // With its activity, whose words depend on the thread.
  std::map<Id, std::map<uint32_t, bool>> sampled_lines_;  // By file: whether each is the user's.
};

}  // namespace

std::string page_data(const Profile& profile, RecordingSources& sources) {
  return to_text(PageData(profile, sources).build());
}

}  // namespace pausestack::report
