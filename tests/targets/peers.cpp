// Waits for other processes. Each scenario prints its child's id. With a second argument, it is its own healthy twin.
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "fuse.h"
#include "loopback.h"
#include "target.h"

std::array<char, 1 << 16> block;

bool is_healthy() { return scenario_arguments[2] != nullptr; }

template <typename Body>
pid_t start_child(Body body) {
  const pid_t child = fork_traceable();
  if (child == 0) {
    body();
    sleep_for_ever();
  }
  std::printf("%d ", child);
  std::fflush(stdout);
  return child;
}

void accept_if_healthy(int listener) {
  while (is_healthy()) close(accept(listener, nullptr, nullptr));
}

template <typename Address>
void connect_for_ever(int listener, int family, const Address& address) {
  if (listen(listener, is_healthy() ? SOMAXCONN : 2) != 0) std::abort();
  start_child([&] { accept_if_healthy(listener); });
  close(listener);
  ready();
  for (;; usleep(2000)) {
    const int fd = socket(family, SOCK_STREAM, 0);
    if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) std::abort();  // @connect
    if (is_healthy()) close(fd);
  }
}

void unix_backlog() {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::sprintf(&address.sun_path[1], "orders-%d", getpid());
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) std::abort();
  connect_for_ever(listener, AF_UNIX, address);
}

void tcp_backlog() {
  const int listener = bound_socket();
  connect_for_ever(listener, AF_INET, loopback_address(port_of(listener)));
}

// On SIGTERM, the child accepts at last, but never answers.
void late_accept() {
  const int listener = listening_socket();
  const int port = port_of(listener);
  start_child([&] {
    while (!done) usleep(1000);
    if (accept(listener, nullptr, nullptr) >= 0) close(listener);
  });
  close(listener);
  const int fd = connect_to(port);
  ready();
  recv(fd, block.data(), 1, 0);
}

void write_for_ever(int fd) {
  while (write(fd, block.data(), 4096) > 0) {  // @write
  }
}

void write_to_child(int ours, int theirs) {
  start_child([&] {
    close(ours);
    while (is_healthy() && read(theirs, block.data(), block.size()) > 0) {
    }
  });
  close(theirs);
  ready();
  write_for_ever(ours);
}

void unread_pipe() {
  int ends[2];
  if (pipe(ends) == 0) write_to_child(ends[1], ends[0]);
}

void unread_unix() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) write_to_child(ends[1], ends[0]);
}

void unread_tcp() {
  const int listener = listening_socket();
  const int ours = connect_to(port_of(listener));
  write_to_child(ours, accept(listener, nullptr, nullptr));
}

// Each fills the other's socket. With a timeout, they will go on by themselves.
void writers() {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  const timeval timeout{is_healthy() ? 900 : 0, 0};
  for (const int end : ends) setsockopt(end, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  start_child([&] {
    close(ends[0]);
    write_for_ever(ends[1]);
  });
  close(ends[1]);
  ready();
  write_for_ever(ends[0]);
}

void lock_at(off_t offset, int origin, off_t length) {
  const int fd = open("records", O_RDWR);
  lseek(fd, origin == SEEK_CUR ? offset : 0, SEEK_SET);
  struct flock range {
    .l_type = F_WRLCK, .l_whence = static_cast<short>(origin), .l_start = origin == SEEK_CUR ? 0 : offset,
    .l_len = length
  };
  fcntl(fd, F_SETLKW, &range);
}

// The first child is at the other end of everything. The second is in another group, and has locked another range.
void forms() {
  static int empty[2], full[2], own[2], filled[2], mute[2];
  if (pipe(empty) != 0 || pipe(full) != 0 || pipe(mute) != 0 ||
      ftruncate(open("records", O_RDWR | O_CREAT, 0666), 100) != 0)
    std::abort();
  const auto lock_and_tell = [](off_t offset) {
    lock_at(offset, SEEK_SET, 10);
    if (write(mute[1], block.data(), 1) != 1) std::abort();
  };
  static const pid_t first = start_child([&] { lock_and_tell(50); });
  close(empty[1]);
  close(full[0]);
  const pid_t second = start_child([&] {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // It leaves the group that the test kills.
    lock_and_tell(0);
  });
  setpgid(second, second);
  for (int i = 0; i < 2; ++i) block[0] = static_cast<char>(read(mute[0], block.data(), 1));
  if (pipe(own) != 0 || pipe(filled) != 0 || write(filled[1], block.data(), 1) != 1 ||
      write(full[1], block.data(), block.size()) < 0)
    std::abort();
  start("from_offset", [] { lock_at(55, SEEK_CUR, 1); });
  start("from_end", [] { lock_at(-45, SEEK_END, 1); });
  start("backwards", [] { lock_at(70, SEEK_SET, -15); });
  start("splice_in", [] { splice(empty[0], nullptr, own[1], nullptr, 1, 0); });
  start("splice_out", [] { splice(filled[0], nullptr, full[1], nullptr, 1, 0); });
  start("tee", [] { tee(empty[0], own[1], 1, 0); });
  start("sendfile", [] { sendfile(full[1], open("records", O_RDONLY), nullptr, 1); });
  start("own_group", [] { waitpid(0, nullptr, 0); });
  start("group", [] { waitpid(-getpgrp(), nullptr, 0); });
  start("id_group", [] { waitid(P_PGID, getpgrp(), nullptr, WEXITED); });
  start("id_descriptor", [] {
    waitid(static_cast<idtype_t>(3), static_cast<id_t>(syscall(SYS_pidfd_open, first, 0)), nullptr, WEXITED);
  });
  start("signal", [] {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    sigwaitinfo(&set, nullptr);
  });
  start("netlink", [] { recv(socket(AF_NETLINK, SOCK_DGRAM, 0), block.data(), 1, 0); });
  start("mptcp", [] {
    const int fd = socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP);
    const sockaddr_in address = loopback_address(0);
    if (bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 && listen(fd, 1) == 0)
      accept(fd, nullptr, nullptr);
    sleep_for_ever();
  });
  ready();
  sleep_for_ever();
}

FRAME void touch(const volatile char* page) {
  ready();
  block[0] = *page;  // @touch
  sleep_for_ever();
}

void unserved_fault() {
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int faults = static_cast<int>(syscall(SYS_userfaultfd, 0));
  uffdio_api api{.api = UFFD_API};
  uffdio_register range{{reinterpret_cast<uintptr_t>(page), 4096}, UFFDIO_REGISTER_MODE_MISSING};
  if (ioctl(faults, UFFDIO_API, &api) != 0 || ioctl(faults, UFFDIO_REGISTER, &range) != 0) std::puts("no userfaultfd");
  start_child([&] {
    uffdio_zeropage zeros{range.range};
    if (is_healthy() && read(faults, block.data(), sizeof(uffd_msg)) > 0) ioctl(faults, UFFDIO_ZEROPAGE, &zeros);
  });
  close(faults);
  touch(static_cast<char*>(page));
}

void with_fuse_server(void (*use)()) {
  const Fuse fuse;
  start_child([&] { fuse.serve_file(is_healthy()); });
  fuse.leave_to_others();
  use();
}

void unserved_call() {
  with_fuse_server([] {
    const int fd = open("mount/file", O_RDONLY);
    ready();
    block[0] = static_cast<char>(read(fd, block.data(), 1));  // @read_file
    sleep_for_ever();
  });
}

void unserved_page() {
  with_fuse_server(
      [] { touch(static_cast<char*>(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE, open("mount/file", O_RDONLY), 0))); });
}

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"unix_backlog", unix_backlog},
                             {"tcp_backlog", tcp_backlog},
                             {"late_accept", late_accept},
                             {"pipe", unread_pipe},
                             {"unix", unread_unix},
                             {"tcp", unread_tcp},
                             {"writers", writers},
                             {"forms", forms},
                             {"userfault", unserved_fault},
                             {"fuse_call", unserved_call},
                             {"fuse_page", unserved_page}});
}
