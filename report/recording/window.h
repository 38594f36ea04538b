#pragma once

#include <deque>
#include <memory>
#include <string>

#include "report/recording/reader.h"

namespace pausestack::report {

/// The latest segments of a run, as text and as a recording. Its memory does not grow with the run.
class Window {
 public:
  /// It keeps at least `time`, unless that takes more than `bytes` of text.
  Window(Duration time, size_t bytes) : time_(time), most_bytes_(bytes) {}

  void write(std::string_view text);
  /// Whether the open segment is long enough to end, `now` into the run.
  [[nodiscard]] bool wants_new_segment(Duration now) const;
  /// What is written from here on is of a segment that begins `now` into the run. The oldest may be dropped.
  void begin_segment(Duration now);

  /// Its times count from `start`. The reference lasts until the next call of any member.
  const Recording& recording();
  /// When the oldest segment began.
  [[nodiscard]] Duration start() const { return segments_.front().start; }
  /// Whether segments have been dropped for their size alone.
  [[nodiscard]] bool is_shortened() const { return is_shortened_; }
  /// As many of the latest segments as fit in `most_bytes`. The last has no end.
  [[nodiscard]] std::string text(size_t most_bytes = SIZE_MAX) const;

 private:
  struct Part {
    Duration start{};
    std::string text;
  };

  Duration time_;
  size_t most_bytes_;
  std::deque<Part> segments_{1};
  size_t bytes_ = 0;
  bool is_shortened_ = false;
  Recording recording_;
  std::unique_ptr<Reader> reader_;
  size_t bytes_read_ = 0;
};

}  // namespace pausestack::report
