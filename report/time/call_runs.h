#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "report/recording/id_index.h"
#include "report/waits/activity.h"

namespace pausestack::report {

/// From a run's first pause to its last.
inline constexpr Duration kShortestStall = std::chrono::milliseconds(40);

/// Every thread's history, cut into runs: unbroken series of pauses that found it under one call.
class CallRuns {
 public:
  CallRuns(const Profile& profile, const Activities& activities);

  /// A path from the outermost frame inwards. Functions and their lines take turns, and a last step tells a line's own
  /// running from its waits. Node 0 is above all.
  struct Node {
    enum class Kind : uint8_t { kFunction, kLine, kRunning, kWait, kIdle };
    Kind kind = Kind::kLine;
    Id parent = kNone, frame = kNone, key = 0;
    uint32_t depth = 0;
    uint64_t pauses = 0;
    uint64_t idle_pauses = 0;   ///< Those of them that were idle waits.
    uint64_t long_pauses = 0;   ///< Those in runs as long as a stall.
    uint64_t child_runs = 0;    ///< How many runs its children had. Unseen work between two idle waits counts as one.
    uint64_t wakes = 0;         ///< How often such unseen work happened, anywhere below it.
    int64_t single_pauses = 0;  ///< Its runs of one pause, which are counted at their ends until all are added up.
    Id first_seen = kNone, last_seen = 0;
    bool has_idle_wait = false, has_event_loop = false;
  };

  struct Run {
    Id node, thread;
    Id first, end;
    Id parent = kNone;   ///< The run that it is a part of.
    uint32_t turns = 0;  ///< How often it went from one of its children to another.
    bool has_idle_wait = false;
  };

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  /// Those of two pauses or more. Each comes right after its parts.
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  [[nodiscard]] Duration span(const Run& run) const;
  [[nodiscard]] bool is_mostly_waiting(const Run& run) const;
  /// Whether what made the call waits for work at other times. The run is not one of node 0.
  [[nodiscard]] bool caller_idles(const Run& run) const;
  /// Those of one thread's pauses under a node that lie in runs.
  [[nodiscard]] uint64_t own_pauses(Id thread, Id node) const { return own_pauses_.at({thread, node}); }
  /// Those of `own_pauses` under a node and under its parent, added up over the threads that have any under the node.
  struct Visits {
    uint64_t pauses = 0, callers_pauses = 0;
  };
  [[nodiscard]] Visits visits(Id node) const { return visits_.at(node); }
  /// How many pauses in a row found the thread at work just before the run, and just after it.
  [[nodiscard]] Id work_around(const Run& run) const;
  /// The most pauses in a row that found a thread at work, with no one call filling half of them.
  [[nodiscard]] Id longest_burst(Id thread) const { return longest_bursts_.at(thread); }

 private:
  struct OpenRun {
    Run run;
    std::vector<Id> parts;
  };

  // What is needed of a node to follow a path. A large recording's whole nodes do not fit in the caches.
  struct Step {
    Id parent = kNone;
    uint32_t depth = 0;
    Id first_child = kNone;
  };

  Id child(Id parent, Node::Kind kind, Id key, Id frame);
  Id node_of_stack(Id stack);
  Id leaf_of(Id sample, Node::Kind kind);
  /// What taking in a stay is likely to touch.
  [[nodiscard]] std::array<const void*, 5> memory_for(const Stay& stay) const;
  /// Whether it was seen in an idle wait.
  bool add_thread(Id thread, const Activities& activities);
  void add_work(const Stay& stay);
  void move_to(Id leaf, const Stay& stay);
  void close_to(size_t depth, Id end);
  void close_single_pause(size_t depth, Id end);
  void add_up();
  void find_bursts();

  const Profile& profile_;
  std::vector<Node> nodes_{1};
  std::vector<Step> steps_{1};  // By node.
  IdIndex<5> index_;            // Of all children but a node's first.
  std::vector<Id> stack_nodes_;
  std::vector<std::array<Id, 2>> leaves_;  // By sample: as work, and as an idle wait. 0 until it is needed.
  std::vector<Run> runs_;
  std::map<std::pair<Id, Id>, uint64_t> own_pauses_;
  std::map<Id, Visits> visits_;  // By node.
  std::vector<OpenRun> open_;    // By depth.
  std::vector<Id> entered_;
  std::map<Id, std::vector<std::pair<Id, Id>>>
      work_;                        // For each thread, the first and end of each stretch without an idle wait.
  std::vector<Id> longest_bursts_;  // By thread.
  std::set<Id> idling_threads_;     // Of the groups in which any thread was seen in an idle wait.
  Id last_end_ = 0;
};

}  // namespace pausestack::report
