#include "sampler/record/record_at_once.h"

namespace pausestack::sampler {
namespace {

class DirectSink final : public SnapshotSink {
 public:
  DirectSink(Recorder& recorder, report::Recording& recording) : recorder_(recorder), recording_(recording) {}

  void push(Snapshot snapshot) override {
    if (const std::optional<report::PauseChanges> changes = recorder_.record(snapshot)) recording_.append(*changes);
  }

 private:
  Recorder& recorder_;
  report::Recording& recording_;
};

}  // namespace

Recorded record_at_once(SampleSource& source, report::Run run, const RecorderOptions& options) {
  Recorded result;
  result.recording.begin_run(std::move(run));
  report::Writer writer(result.recording);
  Recorder recorder(result.recording, writer, source.host(), options);
  DirectSink sink(recorder, result.recording);
  recorder.finish(source.run(sink));
  result.text = writer.take_text();
  return result;
}

}  // namespace pausestack::sampler
