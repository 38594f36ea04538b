#pragma once

#include <optional>

#include "report/findings/diagnosis.h"

namespace pausestack::report {

/// Where on the page the evidence for something is: a sample, and the frame to select in it.
struct PageLink {
  Stay stay;
  Id frame;
};

// Each is to a sample that the filters have chosen. Nothing if there is none.
class PageLinks {
 public:
  explicit PageLinks(const Evidence& evidence);

  [[nodiscard]] std::optional<PageLink> to_finding(const Finding& finding) const;
  /// To the one of these that lasted longest.
  [[nodiscard]] std::optional<PageLink> to_stays(std::span<const Stay> stays, Id frame = kNone) const;

 private:
  const Evidence& evidence_;
  std::vector<bool> is_chosen_;  // By sample.
};

}  // namespace pausestack::report
