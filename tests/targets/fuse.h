#pragma once

// A FUSE file system at ./mount, in a mount namespace of the process's own. Make it before any thread starts.
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <string>
#include <vector>

class Fuse {
 public:
  Fuse() : device_(open("/dev/fuse", O_RDWR)) {
    const std::string options = "rootmode=40000,user_id=0,group_id=0,fd=" + std::to_string(device_);
    mkdir("mount", 0700);
    is_mounted_ = unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                  mount("slow", "mount", "fuse", 0, options.c_str()) == 0;
    if (!is_mounted_) std::puts("no FUSE");
    if (is_mounted_) reply(next_request(), 0, fuse_init_out{.major = FUSE_KERNEL_VERSION, .minor = 31});
  }

  explicit operator bool() const { return is_mounted_; }

  /// Answers each request for attributes, unless word comes first that it was interrupted.
  void serve() const {
    for (;;) {
      const fuse_in_header request = next_request();
      if (request.opcode != FUSE_GETATTR) continue;
      pollfd more{device_, POLLIN, 0};
      const bool is_interrupted = poll(&more, 1, 0) > 0 && next_request().opcode == FUSE_INTERRUPT;
      reply(request, is_interrupted ? -EINTR : 0, fuse_attr_out{.attr = {.ino = 1, .mode = S_IFDIR}});
    }
  }

  /// Has one file of zeros, whatever its name. Only with `answers_reads` can that be read.
  void serve_file(bool answers_reads) const {
    const fuse_attr attributes{.ino = 2, .size = 4096, .mode = S_IFREG | 0444};
    while (is_mounted_) {
      const fuse_in_header request = next_request();
      if (request.opcode == FUSE_LOOKUP)
        reply(request, 0, fuse_entry_out{.nodeid = 2, .entry_valid = 900, .attr_valid = 900, .attr = attributes});
      if (request.opcode == FUSE_GETATTR) reply(request, 0, fuse_attr_out{.attr_valid = 900, .attr = attributes});
      if (request.opcode == FUSE_OPEN) reply(request, 0, fuse_open_out{});
      if (request.opcode == FUSE_READ && answers_reads) reply(request, 0, std::array<char, 4096>{});
    }
  }

  void leave_to_others() const { close(device_); }

 private:
  [[nodiscard]] fuse_in_header next_request() const {
    std::vector<fuse_in_header> buffer(FUSE_MIN_READ_BUFFER);
    return read(device_, buffer.data(), buffer.size() * sizeof buffer[0]) > 0 ? buffer[0] : fuse_in_header{};
  }

  template <typename Answer>
  void reply(const fuse_in_header& request, int error, Answer answer) const {
    const size_t size = error == 0 ? sizeof answer : 0;
    fuse_out_header header{static_cast<uint32_t>(sizeof header + size), error, request.unique};
    const std::array<iovec, 2> parts = {{{&header, sizeof header}, {&answer, size}}};
    if (writev(device_, parts.data(), parts.size()) < 0) std::perror("reply");
  }

  int device_;
  bool is_mounted_ = false;
};
