#include <map>
#include <set>

#include "report/export/exported_names.h"
#include "report/export/formats.h"
#include "report/export/thread_time.h"
#include "report/views/look.h"

namespace pausestack::report {
namespace {

struct Time {
  double wall = 0, running = 0;
  uint64_t samples = 0;

  void add(const Time& other) {
    wall += other.wall;
    running += other.running;
    samples += other.samples;
  }
};

struct Routine {
  std::string module;
  uint32_t first_line = 0;
  std::map<uint32_t, Time> self;                  // By line.
  std::map<std::pair<uint32_t, Id>, Time> calls;  // By line and callee.
};

// Gives a name in full once and by number after that, which also protects a name that starts with "(1)".
class NameTable {
 public:
  std::string operator()(const std::string& name) {
    const Id known = names_.size();
    const Id id = names_.intern(name.find_first_not_of(' ') == std::string::npos ? "???" : name);
    return id < known ? fmt::format("({})", id + 1) : fmt::format("({}) {}", id + 1, names_[id]);
  }

 private:
  InternTable<std::string> names_;
};

class CallGraph {
 public:
  explicit CallGraph(const Profile& profile)
      : profile_(profile), scale_(profile), routine_of_frame_(profile.recording().frames.size(), kNone) {
    for (const Group& group : profile.groups()) add(group);
  }

  void write(std::ostream& out) const {
    NameTable modules;
    NameTable files;
    NameTable functions;
    int64_t wall = 0;
    int64_t running = 0;
    out << "# callgrind format\nversion: 1\ncreator: pausestack\npositions: line\n"
           "event: Wall : Wall time (us)\nevent: Running : Time running (us)\nevents: Wall Running\n";
    for (Id id = 0; id < routines_.size(); ++id) {
      const Routine& routine = routines_[id];
      print(out, "\nob={}\nfl={}\nfn={}\n", modules(routine.module), files(names_[id].first),
            functions(names_[id].second));
      for (const auto& [line, time] : routine.self) {
        print(out, "{} {}\n", line, costs(time));
        wall += scale_.microseconds(time.wall);
        running += scale_.microseconds(time.running);
      }
      for (const auto& [call, time] : routine.calls) {
        const auto [line, callee] = call;
        print(out, "cob={}\ncfi={}\ncfn={}\ncalls={} {}\n{} {}\n", modules(routines_[callee].module),
              files(names_[callee].first), functions(names_[callee].second), std::max<uint64_t>(time.samples, 1),
              routines_[callee].first_line, line, costs(time));
      }
    }
    print(out, "\ntotals: {} {}\n", wall, running);
  }

 private:
  [[nodiscard]] std::string costs(const Time& time) const {
    return fmt::format("{} {}", scale_.microseconds(time.wall), scale_.microseconds(time.running));
  }

  // Readers tell functions apart by file and name.
  Id routine_named(std::string_view name, const std::string& file = {}) {
    const Id id = names_.intern({file, std::string(name)});
    routines_.resize(names_.size());
    return id;
  }

  Id routine_of(Id frame_id) {
    Id& id = routine_of_frame_[frame_id];
    if (id != kNone) return id;
    const Recording& recording = profile_.recording();
    const Frame& frame = recording.frames[frame_id];
    id = routine_named(exported_name(profile_.places(), frame_id), exported_file(profile_.places(), frame_id));
    if (frame.module != kNone) routines_[id].module = printable(recording.modules[frame.module].path);
    if (frame.function != kNone) routines_[id].first_line = recording.functions[frame.function].line;
    return id;
  }

  void add(const Group& group) {
    if (group.threads.empty()) return;
    const Recording& recording = profile_.recording();
    std::map<Id, Time> by_stack;
    Time filtered_out;
    for (const auto& [stay, chosen] : stretches_of(profile_, group)) {
      const Sample& sample = recording.samples[stay.sample];
      const double weight = profile_.weight(stay);
      (chosen ? by_stack[sample.stack] : filtered_out)
          .add({weight, sample.state == State::kRunning ? weight : 0, stay.end - stay.first});
    }
    const Id root = routine_named(fmt::format("[{}]", printable(group.name)));
    if (filtered_out.samples > 0) charge({{root, 0}, {routine_named(kFilteredOut), 0}}, filtered_out);
    for (const auto& [stack, time] : by_stack) {
      std::vector<std::pair<Id, uint32_t>> path = {{root, 0}};
      const std::vector<Id> frames = recording.frames_of(stack);
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
        path.emplace_back(routine_of(*frame), recording.frames[*frame].line);
      if (frames.empty()) path.emplace_back(routine_named(kNoStack), 0);
      charge(path, time);
    }
  }

  // Readers take a function's inclusive cost to be the sum of the calls to it. So only its outermost call is charged:
  // the calls that re-enter it are listed, but cost nothing.
  void charge(const std::vector<std::pair<Id, uint32_t>>& path, const Time& time) {
    std::set<Id> entered;
    for (size_t i = 1; i < path.size(); ++i) {
      const auto [caller, line] = path[i - 1];
      const Id callee = path[i].first;
      routines_[caller].calls[{line, callee}].add(entered.insert(callee).second ? time : Time());
      // callgrind_annotate prints only source lines that have a cost of their own, be it zero.
      routines_[caller].self.try_emplace(line);
    }
    routines_[path.back().first].self[path.back().second].add(time);
  }

  const Profile& profile_;
  TimeScale scale_;
  InternTable<std::pair<std::string, std::string>> names_;  // File and function.
  std::vector<Routine> routines_;
  std::vector<Id> routine_of_frame_;
};

}  // namespace

void write_callgrind(std::ostream& out, const Profile& profile) { CallGraph(profile).write(out); }

}  // namespace pausestack::report
