// Many short exchanges with one peer, where a few long ones would do.
#include <algorithm>

#include "report/findings/rules/rules.h"

namespace pausestack::report {
namespace {

struct Traffic {
  const Peer* peer = nullptr;
  double exchanges = 0, bytes = 0;  // A second.
};

// A process's first survey has all that its connections have carried before.
Traffic busiest_peer(const Evidence& evidence, const Server& server) {
  std::map<std::string_view, Traffic> by_address;
  for (const Id process : server.processes) {
    const std::vector<const Survey*>& surveys = evidence.profile.surveys(process);
    if (surveys.size() < 2 || surveys.back()->time <= surveys.front()->time) continue;
    const double seconds = std::chrono::duration<double>(surveys.back()->time - surveys.front()->time).count();
    for (const Survey* survey : std::span(surveys).subspan(1)) {
      for (const Peer& peer : survey->peers) {
        Traffic& traffic = by_address[peer.address];
        if (traffic.peer == nullptr || peer.process.pid != 0) traffic.peer = &peer;
        traffic.exchanges += static_cast<double>(peer.exchanges) / seconds;
        traffic.bytes += static_cast<double>(peer.bytes) / seconds;
      }
    }
  }
  Traffic busiest;
  for (const auto& [address, traffic] : by_address) busiest = traffic.exchanges > busiest.exchanges ? traffic : busiest;
  return busiest;
}

// By Little's law, requests a second are those in hand over how long each takes. That is at least the age of the
// oldest, as a mean. Nothing if they are too quick for the kernel's clock.
std::optional<double> most_requests_per_second(const Evidence& evidence, const Server& server, const WaitTotal& total) {
  // A client that has waited throughout, while the threads went on to others, is a long poll and hides their ages.
  const bool has_old_client = server.clients.longest > evidence.profile.duration() && !server.queue;
  const bool is_one_request = server.demand() < 2 && evidence.of_threads(threads_in(total))[Activity::kForWork] == 0;
  if (has_old_client && !is_one_request) return std::nullopt;
  double oldest = 0;
  double in_hand = server.queue ? server.queue->queued : 0;
  for (const Id process : server.processes) {
    double sum = 0;
    double count = 0;
    const std::vector<const Survey*>& surveys = evidence.profile.surveys(process);
    for (const Survey* survey : surveys) {
      in_hand += survey->waiting_clients / static_cast<double>(surveys.size());
      sum += std::chrono::duration<double>(survey->oldest_client).count();
      count += survey->waiting_clients > 0 ? 1 : 0;
    }
    if (count > 0) oldest = std::max(oldest, sum / count);
  }
  if (in_hand < threshold::kMost || oldest < std::chrono::duration<double>(kLongestTick).count()) return std::nullopt;
  return in_hand / oldest;
}

const WaitTotal* wait_for(const Evidence& evidence, const Server& server, const Peer& peer) {
  const auto found = std::ranges::find_if(evidence.waits, [&](const WaitTotal& total) {
    const Wait& wait = evidence.wait_of(total);
    return wait.far_end == FarEnd::kServer && far_address(wait.object) == peer.address &&
           std::ranges::binary_search(server.threads, total.typical.thread);
  });
  return found != evidence.waits.end() ? &*found : nullptr;
}

// The time at the line that waits for the answers, as that also sends the questions.
void add_exchanging_threads(const Evidence& evidence, const WaitTotal& total, Finding& finding) {
  const auto line_of = [&](const Stay& stay) {
    const Id frame = evidence.places.own_frame(evidence.stack_of(stay));
    return frame != kNone ? evidence.places.key(frame, Grain::kLine) : kNone;
  };
  finding.threads = threads_in(total);
  finding.typical = total.typical;
  const Id line = line_of(total.typical);
  double weight = total.weight;
  for (const Stay& stay : evidence.running_stays(finding.threads))
    weight += line_of(stay) == line ? evidence.profile.weight(stay) : 0;
  finding.weight = weight;
}

}  // namespace

void find_round_trips(const Evidence& evidence, Findings& findings) {
  for (const Server& server : evidence.servers) {
    const Traffic traffic = server.is_of_target ? busiest_peer(evidence, server) : Traffic();
    if (traffic.exchanges < threshold::kManyExchanges ||
        traffic.bytes > threshold::kSmallExchangeBytes * traffic.exchanges)
      continue;
    const WaitTotal* total = wait_for(evidence, server, *traffic.peer);
    if (total == nullptr) continue;
    found::RoundTrips what{traffic.peer, traffic.exchanges, traffic.bytes / traffic.exchanges};
    const bool has_clients = !server.address.empty() || server.clients.connected > 0;
    if (has_clients) {
      const std::optional<double> requests = most_requests_per_second(evidence, server, *total);
      if (!requests || traffic.exchanges < threshold::kManyExchangesPerRequest * *requests) continue;
      what.per_request = traffic.exchanges / *requests;
    }
    Finding finding{
        .details = what, .kind = FindingKind::kOverhead, .aspect = Aspect::kWait, .cure = Cure::kBatchRequests};
    add_exchanging_threads(evidence, *total, finding);
    const Tally tally = evidence.of_threads(finding.threads);
    const double threads = evidence.mean_threads(finding.weight.value_or(0));
    // In a server, the count for each request is evidence too. In a job, only their time is.
    const double least_part = has_clients ? threshold::kLeastOverhead : threshold::kMost;
    if (threads < threshold::kLeastThreads || traffic.exchanges < threshold::kManyExchanges * threads ||
        finding.weight < least_part * (tally[Activity::kRunning] + tally[Activity::kMidWork]))
      continue;
    finding.explains = {{finding.threads, {Aspect::kWait, Aspect::kCode, Aspect::kProcessor}}};
    findings.push_back(std::move(finding));
  }
}

}  // namespace pausestack::report
