#include "tests/support/made_up.h"

#include <sstream>

#include "report/recording/writer.h"

namespace pausestack::test {

std::string made_up_recording(const std::vector<Stretch>& stretches, unsigned shift) {
  using namespace std::chrono_literals;
  report::Recording recording;
  recording.begin_run({.host = "host", .interval = 10ms});
  report::Writer writer(recording);
  const report::Id program = recording.modules.intern({.path = "/src/app", .has_lines = true});
  recording.processes.push_back({.pid = 100, .name = "app", .program = program});
  recording.threads.push_back({0, 100, "app"});
  report::Duration time{};
  for (const Stretch& stretch : stretches) {
    report::Sample sample{.state = stretch.is_running ? report::State::kRunning : report::State::kSleeping};
    if (stretch.is_cut) sample.end = report::End::kStackCut;
    std::istringstream words(stretch.stack);
    for (std::string word; std::getline(words, word, ' ');) {
      const size_t at = word.find('@');
      const report::Id module =
          at == std::string::npos ? program : recording.modules.intern({.path = word.substr(at + 1)});
      const size_t colon = word.rfind(':');
      const auto line = static_cast<uint32_t>(std::stoul(word.substr(colon + 1)));
      const report::Frame frame{recording.functions.intern({word.substr(0, colon), line / 10 * 10 + shift}),
                                recording.files.intern("/src/app.c"), line + shift, module};
      sample.stack = recording.stacks.intern({sample.stack, recording.frames.intern(frame)});
    }
    for (int i = 0; i < stretch.pauses; ++i)
      writer.write_pause({{time += 10ms}, {{0, recording.samples.intern(sample), true}}});
  }
  recording.runs.back().duration = time;
  writer.write_end();
  return writer.take_text();
}

}  // namespace pausestack::test
