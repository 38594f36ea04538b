#include "sampler/model/socket_address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

namespace pausestack::sampler {

std::string endpoint_text(const std::array<uint32_t, 4>& words, bool is_v6, uint16_t port) {
  const bool is_mapped = is_v6 && words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);
  const bool has_brackets = is_v6 && !is_mapped;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(has_brackets ? AF_INET6 : AF_INET, &words[is_mapped ? 3 : 0], text.data(), text.size());
  return fmt::format("{}{}{}:{}", has_brackets ? "[" : "", text.data(), has_brackets ? "]" : "", port);
}

std::string unix_address_text(unwind::Bytes path) {
  std::string name(unwind::as_text(path));
  if (name.starts_with('\0')) name.front() = '@';
  return name.substr(0, name.find('\0'));
}

}  // namespace pausestack::sampler
