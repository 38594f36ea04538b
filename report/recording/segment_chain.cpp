#include "report/recording/segment_chain.h"

#include <set>

namespace pausestack::report {

bool SegmentChain::extend(const std::string& name, uint64_t number) {
  if (name_.empty() || name != name_ || number != number_ + 1) return false;
  number_ = number;
  is_at_joint_ = true;
  return true;
}

Id SegmentChain::id_of(std::map<uint64_t, Id>& ids, std::optional<uint64_t> key, Id fresh) const {
  return key && !name_.empty() ? ids.try_emplace(*key, fresh).first->second : fresh;
}

void SegmentChain::reduce_to_changes(const Recording& recording, PauseChanges& pause) {
  if (name_.empty()) return;
  std::set<Id> present;
  for (const PauseChanges::Change& change : pause.changes) present.insert(change.thread);
  if (is_at_joint_) {
    for (const Id thread : listed_) {
      if (!present.contains(thread)) pause.gone.push_back(thread);
    }
    std::erase_if(pause.changes, [&](const PauseChanges::Change& change) {
      const Stay* stay = recording.open_stay(change.thread);
      return !change.ran && stay != nullptr && stay->sample == change.sample;
    });
    listed_.clear();
    is_at_joint_ = false;
  }
  listed_.merge(present);
}

}  // namespace pausestack::report
