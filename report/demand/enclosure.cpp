#include "report/demand/enclosure.h"

#include <algorithm>
#include <csignal>

#include "report/profile/coverage.h"

namespace pausestack::report {
namespace {

// A timer that runs for more of its time is at work.
constexpr double kMostRunningOfTimer = 0.05;

bool may_handle_signal_for_work(const Profile& profile, Id process) {
  // A core file does not say which signals are handled, nor does a survey without a start time.
  const Survey* survey = profile.last_survey(process);
  if (survey == nullptr || survey->started == Duration()) return true;
  const auto bit = [](int signal) { return uint64_t{1} << (signal - 1); };
  constexpr int kFirstRealTimeSignal = 34;  // The C library keeps the two before it.
  uint64_t signals = bit(SIGUSR1) | bit(SIGALRM) | bit(SIGIO);
  // A runtime takes these for its own threads.
  if (find_marked_runtime(profile.recording(), process) == nullptr)
    signals |= bit(SIGUSR2) | ~(bit(kFirstRealTimeSignal) - 1);
  return (survey->caught_signals & signals) != 0;
}

class EnclosureSearch {
 public:
  EnclosureSearch(const Profile& profile, const Activities& activities, const std::map<Id, std::vector<Id>>& threads)
      : profile_(profile), recording_(profile.recording()), activities_(activities), threads_(threads) {
    std::set<Id> in_sight;
    for (const auto& [id, its_threads] : threads) in_sight.insert(its_threads.begin(), its_threads.end());
    for (Id thread = 0; thread < recording_.threads.size(); ++thread) {
      if (in_sight.contains(thread) || recording_.open_stay(thread) == nullptr) continue;
      const Process& process = recording_.process_of(thread);
      partly_hidden_.insert({{process.run, process.pid}, {process.run, process.parent}});
    }
    for (const auto& [id, its_threads] : threads) {
      const Process& process = recording_.processes[id];
      if (std::ranges::all_of(its_threads, [&](Id thread) { return profile.has_ended(thread); })) continue;
      by_pid_[{process.run, process.pid}] = id;
      children_.emplace(std::pair(process.run, process.parent), id);
    }
  }

  std::optional<Enclosure> from(Id first) {
    add(first);
    // The list grows as we go.
    for (size_t next = 0; next < found_.processes.size();) {
      const Id id = found_.processes[next++];
      const Process& process = recording_.processes[id];
      const Survey* survey = profile_.last_survey(id);
      const size_t seen_children = children_.count({process.run, process.pid});
      if (partly_hidden_.contains({process.run, process.pid}) ||
          (survey != nullptr &&
           (!survey->frozen.empty() || survey->children > seen_children + survey->dead_children.size())))
        return std::nullopt;
      found_.may_be_signalled |= may_handle_signal_for_work(profile_, id);
      for (auto [child, end] = children_.equal_range({process.run, process.pid}); child != end; ++child)
        add(child->second);
      if (!std::ranges::all_of(threads_.at(id), [this](Id thread) { return add_thread(thread); })) return std::nullopt;
    }
    return std::move(found_);
  }

 private:
  void add(Id process) {
    if (seen_.insert(process).second) found_.processes.push_back(process);
  }

  bool add_pid(Id run, int pid) {
    const auto process = by_pid_.find({run, pid});
    if (process != by_pid_.end()) add(process->second);
    return process != by_pid_.end();
  }

  // Memory that processes share comes from a fork, as a rule. With no relative in sight, it may be a stranger's.
  bool add_sharers(const Process& process) {
    const auto parent = by_pid_.find({process.run, process.parent});
    if (parent != by_pid_.end() && recording_.processes[parent->second].program == process.program) {
      add(parent->second);
      return true;
    }
    const auto [first, end] = children_.equal_range({process.run, process.pid});
    return std::any_of(
        first, end, [&](const auto& child) { return recording_.processes[child.second].program == process.program; });
  }

  // Whether all who could end the wait are in sight. They are added.
  bool add_wakers(const Stay& stay, const Wait& wait) {
    const Process& process = recording_.process_of(stay.thread);
    if (wait.far_end > FarEnd::kInput || !wait.service.empty()) return false;
    if (!std::ranges::all_of(wait.owners, [&](const Owner& owner) { return add_pid(process.run, owner.pid); }))
      return false;
    switch (wait.kind) {
      case WaitKind::kSleep:
        return true;
      case WaitKind::kPoll:
        return wait.is_private_poll || (wait.timed && wait.object.empty());
      case WaitKind::kPipe:
        // Anyone may open a FIFO by its path.
        return !wait.owners.empty() && wait.object.starts_with("pipe:");
      case WaitKind::kFileLock:
      case WaitKind::kSocket:
      case WaitKind::kChild:
        return !wait.owners.empty();
      default:
        return wait.is_for_thread() && (!wait.is_shared || wait.kind == WaitKind::kJoin || add_sharers(process));
    }
  }

  bool add_thread(Id thread) {
    const std::vector<Stay>& history = profile_.history(thread);
    const bool has_moved = activities_.moves(thread) > 0;

    double running = 0;
    const Stay* last = nullptr;
    for (const Stay& stay : history) {
      const State state = recording_.samples[stay.sample].state;
      if (state == State::kStopped || state == State::kUninterruptible) return false;
      if (state == State::kRunning) running += profile_.weight(stay);
      if (profile_.wait_of(stay) != nullptr) last = &stay;
    }
    if (last == nullptr || running > kMostRunningOfTimer * profile_.weight(history.front().first, history.back().end))
      return false;
    const Wait& wait = *profile_.wait_of(*last);
    const bool has_timeout = wait.timed || wait.may_be_timed || wait.kind == WaitKind::kSleep;
    // Threads that come and go are work, unless they only time out.
    if (profile_.has_ended(thread)) return has_timeout;
    // If it has woken with no timeout, somebody is still giving it work.
    if (!add_wakers(*last, wait) || (has_moved && !has_timeout)) return false;
    (has_timeout ? found_.timers : found_.endless).push_back(*last);
    return true;
  }

  const Profile& profile_;
  const Recording& recording_;
  const Activities& activities_;
  const std::map<Id, std::vector<Id>>& threads_;
  std::map<std::pair<Id, int>, Id> by_pid_;         // By run and pid.
  std::multimap<std::pair<Id, int>, Id> children_;  // By run and the parent's pid.
  std::set<std::pair<Id, int>> partly_hidden_;      // A filter has left out a thread or a child of these.
  std::set<Id> seen_;
  Enclosure found_;
};

}  // namespace

std::optional<Enclosure> enclose(const Profile& profile, const Activities& activities,
                                 const std::map<Id, std::vector<Id>>& threads_by_process, Id process) {
  return EnclosureSearch(profile, activities, threads_by_process).from(process);
}

}  // namespace pausestack::report
