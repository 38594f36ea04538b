// Waits in the middle of work: for a lock, a disk, a peer or a child.
#include <algorithm>

#include "report/findings/phrases.h"
#include "report/findings/rules.h"

namespace pausestack::report {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostWaitFindings = 4;
constexpr double kLeastPartOfWork = 0.15;

// A wait with a timeout may wake once, to check for a deadlock.
std::vector<Id> blocked_throughout(const Evidence& evidence, const WaitTotal& total) {
  std::vector<Id> threads = threads_in(total);
  std::erase_if(threads, [&](Id thread) {
    return total.threads.at(thread) < 0.95 * evidence.window_of(thread) || evidence.activities.moves(thread) > 1;
  });
  return threads;
}

bool is_in_deadlock(const Evidence& evidence, Id thread) {
  return std::ranges::any_of(evidence.verdict.deadlocks, [thread](const Deadlock& deadlock) {
    return std::ranges::count(deadlock.cycle, thread, &Stay::thread) +
               std::ranges::count(deadlock.behind, thread, &Stay::thread) >
           0;
  });
}

// "871, 872, 875: postgres: shop [local] UPDATE waiting". Servers say there what the request is.
std::string titles_text(const Evidence& evidence, std::span<const Id> threads) {
  constexpr size_t kMostPids = 4;
  const Id process = evidence.process_of(threads.front());
  if (evidence.threads_by_process.size() == 1 || evidence.threads_by_process.at(process).size() > 1) return {};
  if (threads.size() == 1) return fmt::format(" Its command is `{}`.", short_command(evidence, process));
  std::vector<int> pids;
  for (const Id thread : threads.first(std::min(threads.size(), kMostPids)))
    pids.push_back(evidence.recording.process_of(thread).pid);
  return fmt::format(" They are {}{}: `{}`.", fmt::join(pids, ", "), threads.size() > kMostPids ? ", ..." : "",
                     short_command(evidence, process));
}

// Each major fault is a wait for a disk, outside any call.
std::optional<Finding> major_fault_finding(const Evidence& evidence, const WaitTotal& total,
                                           const std::vector<Id>& threads) {
  const double rate = evidence.usage.split(threads).rates.major_faults;
  if (evidence.wait_of(total).kind != WaitKind::kKernel || rate < 1) return std::nullopt;
  return Finding{FindingKind::kPageFaults, Rank::kObstacle, evidence.mean_threads(total.weight),
                 fmt::format("{} waited {} for {} major page faults a second, which read a disk or swap, at {}.",
                             subject_of(evidence, threads).name, time_phrase(evidence, total.weight, threads),
                             rate_text(rate), wait_place(evidence, total, 50)),
                 threads};
}

Rank rank_of_wait(const Evidence& evidence, const WaitTotal& total, bool is_blocked) {
  const Wait& wait = evidence.wait_of(total);
  const bool is_followed = !evidence.owner_threads(total.typical).empty();
  if (total.activity == Activity::kForChild || (wait.kind == WaitKind::kPipe && is_followed)) return Rank::kAside;
  const bool is_in_request = evidence.activities.handles_clients(total.typical.thread);
  const bool outweighs_work = total.weight >= evidence.all[Activity::kRunning];
  const bool names_obstacle = wait.is_for_lock() || wait.far_end == FarEnd::kServer;
  if (is_blocked && is_in_request && !evidence.is_brief()) return Rank::kObstacle;
  if (is_blocked && wait.is_for_lock() && !evidence.is_brief()) return Rank::kObstacle;
  return (names_obstacle || is_in_request) && (outweighs_work || is_followed) &&
                 evidence.mean_threads(total.weight) >= 0.5
             ? Rank::kObstacle
             : Rank::kCost;
}

Finding wait_finding(const Evidence& evidence, const WaitTotal& total) {
  const Wait& wait = evidence.wait_of(total);
  const std::vector<Id> blocked = blocked_throughout(evidence, total);
  // A glimpse cannot tell one long call on a file from many short ones.
  const bool is_blocked = static_cast<double>(blocked.size()) >= evidence.mean_threads(total.weight) / 2 &&
                          total.activity == Activity::kMidWork &&
                          !(evidence.is_brief() && wait.kind == WaitKind::kFile);
  const std::vector<Id> threads = is_blocked ? blocked : threads_in(total);
  if (std::optional<Finding> faults = major_fault_finding(evidence, total, threads)) return *faults;

  const Subject who = subject_of(evidence, threads);
  const std::vector<Id> frames = evidence.telling_frames(total);
  const Rank rank = rank_of_wait(evidence, total, is_blocked);
  // A thread that is parked beside others that work may have been meant to be.
  const double size = evidence.mean_threads(total.weight) * (is_blocked && rank == Rank::kCost ? 0.4 : 1);
  Finding finding{is_blocked ? FindingKind::kBlocked : FindingKind::kWaiting,
                  rank,
                  size,
                  {},
                  threads,
                  {},
                  around_flags(evidence.places, frames.empty() ? kNone : frames.front())};
  finding.text = evidence.profile.is_from_core() ? fmt::format("{} {} waiting", who.name, who.was())
                 : is_blocked                    ? fmt::format("{} {} blocked throughout", who.name, who.was())
                              : fmt::format("{} waited {}", who.name, time_phrase(evidence, total.weight, threads));
  const bool is_in_request = evidence.activities.handles_clients(total.typical.thread) && !wait.is_for_lock();
  finding.text += fmt::format("{} {}, {}at {}.", is_in_request ? " in mid-request," : "", wait_phrase(evidence, total),
                              total.lines > 1 ? fmt::format("from {} lines, most ", total.lines) : "",
                              wait_place(evidence, total, 64));
  if (const std::string doing = doing_phrase(evidence, total); !doing.empty()) {
    finding.text += fmt::format(" {} was {}.", wait.is_for_lock() ? "The holder" : "That process", doing);
  } else if (is_in_request) {
    finding.text += titles_text(evidence, threads);
  }
  const int own_pid = evidence.recording.process_of(total.typical.thread).pid;
  for (const Owner& owner : wait.owners) finding.other_pids.push_back(owner.pid);
  if (!wait.owners.empty() && wait.owners.front().pid != own_pid)
    finding.next = fmt::format("pausestack {}", wait.owners.front().pid);
  if (evidence.activities.is_for_monitor(total.typical)) finding.next = fmt::format("jstack {}", own_pid);
  return finding;
}

bool deserves_finding(const Evidence& evidence, const WaitTotal& total) {
  if (evidence.mean_threads(total.weight) < kLeastThreads || is_in_deadlock(evidence, total.typical.thread))
    return false;
  // A child that was sampled speaks for itself.
  if (total.activity == Activity::kForChild) {
    const Wait& wait = evidence.wait_of(total);
    const bool has_sampled_child =
        std::ranges::any_of(total.stays, [&](const Stay& stay) { return !evidence.owner_threads(stay).empty(); });
    return wait.kind == WaitKind::kChild && !has_sampled_child &&
           !evidence.activities.is_server(evidence.process_of(total.typical.thread));
  }
  if (total.activity != Activity::kMidWork) return false;
  const double work = evidence.all[Activity::kRunning] + evidence.all[Activity::kMidWork];
  return total.weight >= kLeastPartOfWork * work || !blocked_throughout(evidence, total).empty();
}

// One process's connections to one address, over all its surveys.
struct SlowPeer {
  Peer worst;
  size_t surveys = 0;
  uint32_t waiting_clients = 0;
};

// Of a client on a unix socket, the kernel does not say whether it has had its answer.
bool may_have_waiting_clients(const Survey& survey) {
  const auto is_unix = [](const std::string& address) {
    return address.starts_with('/') || address.starts_with('@') || address.find(':') == std::string::npos;
  };
  return survey.waiting_clients > 0 || (survey.clients > 0 && std::ranges::any_of(survey.listening, is_unix));
}

std::optional<SlowPeer> slowest_peer(const Evidence& evidence, Id process) {
  constexpr Duration kLeastWait = 30ms;
  const std::vector<const Survey*>& surveys = evidence.profile.surveys(process);
  std::map<std::string_view, SlowPeer> by_address;
  for (const Survey* survey : surveys) {
    // A server may send logs or heartbeats and expect no answer. It is held up only if its own clients are.
    if (!survey->listening.empty() && !may_have_waiting_clients(*survey)) continue;
    for (const Peer& peer : survey->peers) {
      if (peer.unanswered == 0 || peer.oldest < kLeastWait) continue;
      SlowPeer& slow = by_address[peer.address];
      const Duration oldest = std::max(slow.worst.oldest, peer.oldest);
      if (peer.unanswered >= slow.worst.unanswered) slow = {peer, slow.surveys, survey->waiting_clients};
      slow.worst.oldest = oldest;
      ++slow.surveys;
    }
  }
  const auto most = std::ranges::max_element(
      by_address, {}, [](const auto& entry) { return entry.second.surveys * entry.second.worst.unanswered; });
  if (most == by_address.end()) return std::nullopt;
  // A short recording has few surveys, and some of them find a request that has only just been sent.
  const bool is_frequent = 3 * most->second.surveys >= surveys.size();
  const bool is_long = 10 * most->second.worst.oldest >= evidence.profile.duration();
  return is_frequent || is_long ? std::optional(most->second) : std::nullopt;
}

}  // namespace

void find_waits(const Evidence& evidence, Findings& findings) {
  size_t count = 0;
  for (const WaitTotal& total : evidence.waits) {
    if (count == kMostWaitFindings) return;
    if (!deserves_finding(evidence, total)) continue;
    findings.push_back(wait_finding(evidence, total));
    ++count;
  }
}

// An event loop has the same stack whether or not it has requests in hand, so its sockets have to tell.
void find_slow_peers(const Evidence& evidence, Findings& findings) {
  std::map<Id, std::vector<Id>> loops;  // By process.
  for (const WaitTotal& total : evidence.waits) {
    const Wait& wait = evidence.wait_of(total);
    if (total.activity == Activity::kMidWork || (wait.kind != WaitKind::kPoll && wait.call != "io_uring_enter"))
      continue;
    for (const auto& [thread, weight] : total.threads) {
      if (weight >= evidence.of_thread(thread).total() / 4) loops[evidence.process_of(thread)].push_back(thread);
    }
  }
  std::map<std::string, std::pair<SlowPeer, std::vector<Id>>> by_address;
  for (const auto& [process, threads] : loops) {
    const std::optional<SlowPeer> slow = slowest_peer(evidence, process);
    const bool is_held_up_otherwise = evidence.mean_threads(evidence.of_process(process)[Activity::kMidWork]) >= 0.5;
    if (!slow || is_held_up_otherwise) continue;
    auto& [sum, all_threads] = by_address[slow->worst.address];
    sum.worst.connections += slow->worst.connections;
    sum.worst.unanswered += slow->worst.unanswered;
    sum.worst.oldest = std::max(sum.worst.oldest, slow->worst.oldest);
    if (slow->worst.process.pid != 0) sum.worst.process = slow->worst.process;
    sum.waiting_clients += slow->waiting_clients;
    all_threads.insert(all_threads.end(), threads.begin(), threads.end());
  }
  for (const auto& [address, entry] : by_address) {
    const auto& [slow, threads] = entry;
    const Peer& peer = slow.worst;
    // A client that is busy anyway may just be sending.
    const Rank rank = slow.waiting_clients > 0 || !is_working(evidence) ? Rank::kObstacle : Rank::kAside;
    Finding finding{FindingKind::kWaiting, rank, static_cast<double>(peer.unanswered), {}, threads};
    finding.text = fmt::format("{} waited for {}{}: {} of {} to it had sent and had no answer, for up to {}.",
                               subject_of(evidence, threads).name, clip(printable(address), 60),
                               peer.process.pid != 0 ? ", " + process_text(peer.process) : "", peer.unanswered,
                               count_of(peer.connections, "connection"), duration_text(peer.oldest));
    if (slow.waiting_clients > 0)
      finding.text += fmt::format(" {} waited meanwhile.", count_of(slow.waiting_clients, "client"));
    if (peer.process.pid != 0) {
      finding.other_pids = {peer.process.pid};
      finding.next = fmt::format("pausestack {}", peer.process.pid);
    }
    findings.push_back(std::move(finding));
  }
}

}  // namespace pausestack::report
