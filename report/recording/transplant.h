#pragma once

#include "report/recording/recording.h"

namespace pausestack::report {

/// Copies entries of one recording's tables into another's, with all that they refer to. Each returns the new id.
class Transplant {
 public:
  Transplant(const Recording& from, Recording& to) : from_(from), to_(to) {}

  Id module(Id id) { return id == kNone ? kNone : to_.modules.intern(from_.modules[id]); }
  Id cgroup(Id id);
  Id sample(Id id);

 private:
  Id frame(Id id);
  Id stack(Id id);

  const Recording& from_;
  Recording& to_;
  std::map<Id, Id> frames_, stacks_;
};

}  // namespace pausestack::report
