// Preloaded into debuginfod, which has no option to keep it from listening on every interface.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
  if (address.__sockaddr__->sa_family == AF_INET6) {
    struct sockaddr_in6 local = *address.__sockaddr_in6__;
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &local.sin6_addr);
    return (int)syscall(SYS_bind, socket, &local, size);
  }
  if (address.__sockaddr__->sa_family != AF_INET) return (int)syscall(SYS_bind, socket, address.__sockaddr__, size);
  struct sockaddr_in local = *address.__sockaddr_in__;
  local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return (int)syscall(SYS_bind, socket, &local, size);
}
