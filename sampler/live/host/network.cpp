#include "sampler/live/host/network.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {
namespace {

using namespace std::chrono_literals;
using report::FarEnd;

constexpr size_t kMostAddresses = 8;
constexpr Duration kTimeToPassOn = 20ms;

Sockets list_inet_sockets(pid_t tid) {
  Sockets sockets;
  for (const std::string protocol : {"tcp", "udp"}) {
    const std::string path = proc_path(tid, "net/" + protocol);
    sockets.merge(parse_inet_sockets(read_file(path).value_or("") + read_file(path + "6").value_or(""), protocol));
  }
  return sockets;
}

// One process's sockets.
struct Connections {
  struct Outbound {
    report::Peer peer;
    const TcpSocket* oldest = nullptr;
  };
  std::map<std::string, Outbound> by_address;
  std::vector<Duration> unanswered_ages;
  std::vector<const TcpSocket*> tcp_clients;

  void add_outbound(const std::string& address, const TcpSocket* socket) {
    Outbound& outbound = by_address[address];
    outbound.peer.address = address;
    ++outbound.peer.connections;
    if (socket == nullptr || socket->last != TcpSocket::Last::kWe) return;
    ++outbound.peer.unanswered;
    unanswered_ages.push_back(socket->age);
    if (socket->age < outbound.peer.oldest) return;
    outbound.peer.oldest = socket->age;
    outbound.oldest = socket;
  }
};

// A client may send its next request so soon after an answer that the order is unknown. If a request to a peer is just
// as old, the client's was passed on.
void count_waiting_clients(Connections& connections, report::Survey& survey) {
  std::ranges::sort(connections.unanswered_ages);
  for (const TcpSocket* client : connections.tcp_clients) {
    const auto like_it = std::ranges::lower_bound(connections.unanswered_ages, client->age - kTimeToPassOn);
    const bool was_passed_on = like_it != connections.unanswered_ages.end() && *like_it <= client->age;
    if (client->last != TcpSocket::Last::kThey && (client->last != TcpSocket::Last::kBoth || !was_passed_on)) continue;
    ++survey.waiting_clients;
    survey.oldest_client = std::max(survey.oldest_client, client->age);
  }
}

}  // namespace

std::optional<Socket> Network::inet_socket(pid_t tid, uint64_t inode) {
  const bool is_known = inet_sockets_.contains(inode) && inet_sockets_.at(inode).is_settled;
  if (!is_known && inet_listing_.allows()) inet_listing_.run([&] { inet_sockets_ = list_inet_sockets(tid); });
  const auto found = inet_sockets_.find(inode);
  return found != inet_sockets_.end() ? std::optional(found->second) : std::nullopt;
}

void Network::refresh_tcp_sockets() {
  if (!tcp_listing_.allows()) return;
  tcp_listing_.run([this] {
    tcp_sockets_.clear();
    for (TcpSocket& socket : diagnosis_.list_tcp()) tcp_sockets_.emplace(socket.inode, std::move(socket));
  });
  are_modes_outdated_ = true;
}

// The other end if it is here, or else the listener that has yet to accept the connection.
const TcpSocket* Network::far_end_of(const TcpSocket& near) const {
  const auto host_of = [](const std::string& address) { return address.substr(0, address.rfind(':')); };
  const std::string port = near.remote.substr(near.remote.rfind(':'));
  bool is_unaccepted =
      near.is_connecting && (host_of(near.local) == host_of(near.remote) || near.remote.starts_with("127."));
  const TcpSocket* listener = nullptr;
  for (const auto& [inode, other] : tcp_sockets_) {
    const bool is_other_end = other.local == near.remote && other.remote == near.local;
    if (is_other_end && inode != 0) return &other;
    is_unaccepted |= is_other_end;
    const bool listens_there =
        other.far_end == FarEnd::kListener &&
        (other.local == near.remote || other.local == "0.0.0.0" + port || other.local == "[::]" + port);
    if (listens_there && (listener == nullptr || other.receive_queue > listener->receive_queue)) listener = &other;
  }
  return is_unaccepted && listener != nullptr && listener->receive_queue > 0 ? listener : nullptr;
}

SocketQueues Network::tcp_queues(uint64_t inode) {
  refresh_tcp_sockets();
  const auto near = tcp_sockets_.find(inode);
  if (near == tcp_sockets_.end() || near->second.far_end == FarEnd::kListener) return {};
  const TcpSocket* far = far_end_of(near->second);
  if (far != nullptr && far->far_end == FarEnd::kListener)
    return {.listener = Listener{far->inode, far->local, {far->receive_queue, far->send_queue}}};
  return {.unread_bytes = uint64_t{near->second.send_queue} + (far != nullptr ? far->receive_queue : 0)};
}

// Under load, a connection's next request follows an answer within one tick. If its end is still interactive after a
// delayed acknowledgement would have gone out, it has spoken last. But a long message is acknowledged at once, and
// leaves the mode as it was; then it takes a client that has waited just as long to tell.
void Network::order_ties(pid_t tid, std::span<const uint64_t> inodes) {
  constexpr Duration kAckDelay = 50ms;
  std::vector<TcpSocket*> ties;
  for (const uint64_t inode : inodes) {
    const auto found = tcp_sockets_.find(inode);
    if (found != tcp_sockets_.end() && found->second.last == TcpSocket::Last::kBoth && found->second.age >= kAckDelay)
      ties.push_back(&found->second);
  }
  if (std::ranges::count(ties, FarEnd::kServer, &TcpSocket::far_end) == 0) return;
  // An earlier listing would show the modes of earlier requests.
  if (std::exchange(are_modes_outdated_, false)) inet_sockets_ = list_inet_sockets(tid);
  const auto is_interactive = [this](const TcpSocket* socket) {
    const auto found = inet_sockets_.find(socket->inode);
    return found != inet_sockets_.end() && found->second.is_interactive;
  };
  std::set<Duration> client_ages;
  for (const TcpSocket* tie : ties) {
    if (tie->far_end == FarEnd::kClient && !is_interactive(tie)) client_ages.insert(tie->age);
  }
  for (TcpSocket* tie : ties) {
    const auto client = client_ages.lower_bound(tie->age);
    const bool has_client = client != client_ages.end() && *client <= tie->age + kTimeToPassOn;
    if (is_interactive(tie) && (tie->far_end == FarEnd::kClient || tie->receives_short_messages || has_client))
      tie->last = TcpSocket::Last::kWe;
  }
}

std::vector<uint64_t> Network::survey_sockets(pid_t tid, std::span<const uint64_t> inodes, report::Survey& survey) {
  constexpr size_t kMostUnixSockets = 1024;  // Each takes a search of all the others.
  refresh_tcp_sockets();
  order_ties(tid, inodes);
  Connections connections;
  size_t unix_sockets = 0;
  for (const uint64_t inode : inodes) {
    if (const auto tcp = tcp_sockets_.find(inode); tcp != tcp_sockets_.end()) {
      const TcpSocket& socket = tcp->second;
      if (socket.far_end == FarEnd::kListener) survey.listening.push_back(socket.local);
      if (socket.far_end == FarEnd::kClient) connections.tcp_clients.push_back(&socket);
      if (socket.far_end == FarEnd::kServer) connections.add_outbound(socket.remote, &socket);
    } else if (unix_sockets < kMostUnixSockets) {
      ++unix_sockets;
      const Socket socket = unix_socket(inode).value_or(Socket());
      if (socket.far_end == FarEnd::kListener) survey.listening.emplace_back(after(socket.text, ' '));
      if (socket.far_end == FarEnd::kClient) ++survey.unix_clients;
      if (socket.far_end == FarEnd::kServer)
        connections.add_outbound(std::string(after(after(socket.text, '>'), ' ')), nullptr);
    }
  }
  survey.listening.resize(std::min(survey.listening.size(), kMostAddresses));
  survey.clients = survey.unix_clients + static_cast<uint32_t>(connections.tcp_clients.size());
  count_waiting_clients(connections, survey);

  std::multimap<std::pair<uint32_t, uint32_t>, const Connections::Outbound*, std::greater<>> ranked;
  for (const auto& [address, outbound] : connections.by_address)
    ranked.emplace(std::pair(outbound.peer.unanswered, outbound.peer.connections), &outbound);
  std::vector<uint64_t> far_inodes;
  for (const auto& [rank, outbound] : ranked) {
    if (far_inodes.size() == kMostAddresses) break;
    const TcpSocket* far = outbound->oldest != nullptr ? far_end_of(*outbound->oldest) : nullptr;
    far_inodes.push_back(far != nullptr ? far->inode : 0);
    survey.peers.push_back(outbound->peer);
  }
  return far_inodes;
}

// The file has a line of names and then a line of numbers for each protocol.
std::optional<uint64_t> count_failed_connects(pid_t pid) {
  const std::string text = read_file(proc_path(pid, "net/snmp")).value_or("");
  const std::string_view tcp = std::string_view(text).substr(std::min(text.find("Tcp:"), text.size()));
  Fields numbers(after(tcp, '\n'));
  for (Fields names(tcp.substr(0, tcp.find('\n'))); !names.rest().empty();) {
    const uint64_t number = numbers.number();
    if (names.word() == "AttemptFails") return number;
  }
  return std::nullopt;
}

}  // namespace pausestack::sampler
