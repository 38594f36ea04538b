#include "report/recording/window.h"

#include <algorithm>
#include <utility>

namespace pausestack::report {
namespace {

constexpr int kSegments = 4;  // In a window. Each repeats the tables, and dropping one means reading the rest again.

}  // namespace

void Window::write(std::string_view text) {
  segments_.back().text += text;
  bytes_ += text.size();
}

bool Window::wants_new_segment(Duration now) const {
  const Duration age = now - segments_.back().start;
  const bool is_large = segments_.back().text.size() >= most_bytes_ / kSegments;
  return age >= time_ / kSegments || (is_large && age >= std::chrono::milliseconds(200));
}

void Window::begin_segment(Duration now) {
  segments_.back().text.shrink_to_fit();
  segments_.push_back({now});
  while (segments_.size() > 2) {
    const bool is_old = now - segments_[1].start >= time_;
    if (!is_old && bytes_ <= most_bytes_) return;
    is_shortened_ = !is_old;
    bytes_ -= segments_.front().text.size();
    segments_.pop_front();
    reader_.reset();
  }
}

const Recording& Window::recording() {
  if (!reader_) {
    recording_ = Recording();
    reader_ = std::make_unique<Reader>("the recording", std::nullopt, recording_);
    bytes_read_ = 0;
  }
  size_t skipped = std::exchange(bytes_read_, bytes_);
  for (const Part& segment : segments_) {
    const size_t known = std::min(skipped, segment.text.size());
    reader_->feed(std::string_view(segment.text).substr(known));
    skipped -= known;
  }
  return recording_;
}

std::string Window::text(size_t most_bytes) const {
  std::string text;
  size_t left = bytes_;
  for (const Part& segment : segments_) {
    if (left <= most_bytes) text += segment.text;
    left -= segment.text.size();
  }
  return text;
}

}  // namespace pausestack::report
