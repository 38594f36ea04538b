#pragma once

#include <string>
#include <vector>

#include "report/analysis/places.h"
#include "report/views/look.h"

namespace pausestack::report {

/// The function's name; module+offset without one, and the bare address without a module.
std::string function_text(const Places& places, Id frame, bool in_full = false);
/// "shop.cpp:38"; the module's name without a line; empty if `function_text` has said that already.
std::string location_text(const Places& places, Id frame);
/// "commit shop.cpp:38".
std::string frame_text(const Places& places, Id frame, Grain grain = Grain::kLine);
/// The location of a frame that has a line, else its function.
std::string place_text(const Places& places, Id frame, Grain grain = Grain::kLine);

/// Lines that each end in a frame, with its function, location and source text in columns.
class FrameTable {
 public:
  FrameTable(const Places& places, const Look& look, Grain grain = Grain::kLine)
      : places_(places), look_(look), grain_(grain) {}

  /// `remark` stands in for source text that is not known.
  void add(std::string prefix, Id frame, std::string remark = {}) {
    add_from(places_, std::move(prefix), frame, std::move(remark));
  }
  /// The same for a frame of another recording.
  void add_from(const Places& places, std::string prefix, Id frame, std::string remark = {});
  /// A line that is not in columns.
  void add_text(std::string prefix, std::string text);
  void print(std::ostream& out) const;

 private:
  struct Line {
    std::string prefix, function, location, text;
    bool is_frame, is_library;
  };

  const Places& places_;
  const Look& look_;
  Grain grain_;
  std::vector<Line> lines_;
};

}  // namespace pausestack::report
