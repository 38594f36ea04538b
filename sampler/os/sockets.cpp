#include "sampler/os/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>

#include <array>
#include <future>
#include <map>

#include "sampler/os/fields.h"
#include "unwind/base/bytes.h"

namespace pausestack::sampler {
namespace {

// "0100007F:1538": the address as 32-bit words in memory order, and the port.
std::string endpoint_text(std::string_view field) {
  const std::string_view address = field.substr(0, field.find(':'));
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < words.size() && 8 * i < address.size(); ++i)
    words[i] = Fields::parse<uint32_t>(address.substr(8 * i, 8), 16);
  const bool is_mapped = address.size() > 8 && words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);
  const bool is_v6 = address.size() > 8 && !is_mapped;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v6 ? AF_INET6 : AF_INET, &words[is_mapped ? 3 : 0], text.data(), text.size());
  return fmt::format("{}{}{}:{}", is_v6 ? "[" : "", text.data(), is_v6 ? "]" : "",
                     Fields::parse(after(field, ':'), 16));
}

struct UnixAnswer {
  std::string name;
  uint32_t peer = 0;
};

std::optional<UnixAnswer> ask(const FileDescriptor& netlink, uint64_t inode) {
  struct {
    nlmsghdr header;
    unix_diag_req body;
  } request{};
  request.header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
  request.body = {AF_UNIX, 0, 0, ~0U, static_cast<uint32_t>(inode), UDIAG_SHOW_NAME | UDIAG_SHOW_PEER, {~0U, ~0U}};
  std::array<uint8_t, 1024> buffer{};
  if (send(netlink.get(), &request, sizeof request, 0) < 0) return std::nullopt;
  const unwind::Bytes reply =
      unwind::slice(buffer, 0, std::max<ssize_t>(recv(netlink.get(), buffer.data(), buffer.size(), MSG_DONTWAIT), 0));
  if (unwind::load<nlmsghdr>(reply).value_or(nlmsghdr()).nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;

  UnixAnswer answer;
  size_t offset = sizeof(nlmsghdr) + sizeof(unix_diag_msg);
  for (std::optional<nlattr> attribute;
       (attribute = unwind::load<nlattr>(reply, offset)) && attribute->nla_len >= sizeof(nlattr);) {
    const unwind::Bytes value = unwind::slice(reply, offset + sizeof(nlattr), attribute->nla_len - sizeof(nlattr));
    if (attribute->nla_type == UNIX_DIAG_PEER) answer.peer = unwind::load<uint32_t>(value).value_or(0);
    if (attribute->nla_type == UNIX_DIAG_NAME && !value.empty()) {
      answer.name = unwind::as_text(value);
      if (answer.name.front() == '\0') answer.name.front() = '@';
      answer.name = answer.name.substr(0, answer.name.find('\0'));
    }
    offset += NLA_ALIGN(attribute->nla_len);
  }
  return answer;
}

}  // namespace

Sockets parse_inet_sockets(std::string_view text, std::string_view protocol) {
  Sockets sockets;
  std::map<std::pair<std::string, std::string>, uint64_t> by_ends;
  for_each_line(text, [&](std::string_view line) {
    Fields fields(line);
    fields.skip(1);
    const std::string local = endpoint_text(fields.word());
    const std::string remote = endpoint_text(fields.word());
    fields.skip(6);
    const uint64_t inode = fields.number();
    if (inode == 0) return;
    Socket& socket = sockets[inode];
    socket.text = remote.ends_with(":0") ? fmt::format("{} listening on {}", protocol, local)
                                         : fmt::format("{} {} -> {}", protocol, local, remote);
    by_ends[{local, remote}] = inode;
    if (const auto peer = by_ends.find({remote, local}); peer != by_ends.end()) {
      socket.peer = peer->second;
      sockets[peer->second].peer = inode;
    }
  });
  return sockets;
}

// A netlink socket stays in the namespace that it was made in. Entering one moves only the calling thread.
UnixSockets::UnixSockets(pid_t pid)
    : netlink_(std::async(std::launch::async, [pid] {
                 const std::string space = proc_path(pid, "ns/net");
                 if (read_link(space) != read_link("/proc/self/ns/net")) {
                   setns(FileDescriptor(open(space.c_str(), O_RDONLY | O_CLOEXEC)).get(), CLONE_NEWNET);
                 }
                 return FileDescriptor(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
               }).get()) {}

std::optional<Socket> UnixSockets::find(uint64_t inode) const {
  const std::optional<UnixAnswer> own = ask(netlink_, inode);
  if (!own) return std::nullopt;
  const auto end_text = [](const std::string& name, uint64_t end) {
    return name.empty() ? fmt::format("socket:[{}]", end) : name;
  };
  Socket socket{"unix " + end_text(own->name, inode), own->peer};
  if (own->peer != 0) socket.text += " -> " + end_text(ask(netlink_, own->peer).value_or(UnixAnswer()).name, own->peer);
  return socket;
}

}  // namespace pausestack::sampler
