#include "sampler/os/stream_state.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/os/fields.h"
#include "sampler/os/proc_file.h"

namespace pausestack::sampler {
namespace {

std::string network_cgroups(pid_t pid) {
  std::string lines;
  for_each_line(read_file(proc_path(pid, "cgroup")).value_or(""), [&](std::string_view line) {
    const std::string_view controllers = after(line, ':').substr(0, after(line, ':').find(':'));
    if (controllers.find("net_") != std::string_view::npos) lines += line;
  });
  return lines;
}

bool has_timeout(const FileDescriptor& socket, int option) {
  timeval time{};
  socklen_t size = sizeof time;
  getsockopt(socket.get(), SOL_SOCKET, option, &time, &size);
  return time.tv_sec != 0 || time.tv_usec != 0;
}

}  // namespace

std::optional<StreamState> read_stream_state(pid_t pid, const Descriptor& descriptor) {
  // Whoever is handed a socket gives it the traffic class and priority of its own version 1 cgroups.
  const bool is_socket = descriptor.link.starts_with("socket:");
  if (is_socket && network_cgroups(pid) != network_cgroups(getpid())) return std::nullopt;
  const FileDescriptor process = open_exit_event(pid);
  // Closing another kind of file can flush it.
  if (read_link(proc_path(pid, fmt::format("fd/{}", descriptor.fd))) != descriptor.link) return std::nullopt;
  const FileDescriptor borrowed(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), descriptor.fd, 0)));
  if (!borrowed || read_link(fmt::format("/proc/self/fd/{}", borrowed.get())) != descriptor.link) return std::nullopt;
  int readable = 0;
  ioctl(borrowed.get(), FIONREAD, &readable);
  return StreamState{static_cast<uint64_t>(readable), is_socket && has_timeout(borrowed, SO_RCVTIMEO),
                     is_socket && has_timeout(borrowed, SO_SNDTIMEO)};
}

}  // namespace pausestack::sampler
