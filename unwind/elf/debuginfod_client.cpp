#include "unwind/elf/debuginfod_client.h"

#ifdef PAUSESTACK_STATIC

namespace pausestack::unwind {

const char* debuginfod_client_program() { return "debuginfod-find"; }

int run_debuginfod_client(const std::string& /*kind*/, const std::string& /*build_id*/) { return 1; }

}  // namespace pausestack::unwind

#else

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <sys/prctl.h>

#include <csignal>
#include <iostream>
#include <system_error>

namespace pausestack::unwind {
namespace {

// Loaded on demand: with curl and TLS behind it, linking it would add 10 ms to every start.
template <typename Function>
Function* client_function(const char* name) {
  static void* const library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

int fail(const std::string& reason) {
  std::cerr << reason << '\n';
  return 1;
}

}  // namespace

const char* debuginfod_client_program() { return "/proc/self/exe"; }

int run_debuginfod_client(const std::string& kind, const std::string& build_id) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  auto* const begin = client_function<decltype(debuginfod_begin)>("debuginfod_begin");
  auto* const find = client_function<decltype(debuginfod_find_debuginfo)>(("debuginfod_find_" + kind).c_str());
  if (begin == nullptr || find == nullptr) return fail("it needs the libdebuginfod1 package");
  // They last as long as this process.
  static debuginfod_client* const client = begin();
  static char* path = nullptr;
  if (client == nullptr) return fail("its client could not start");
  const int result = find(client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path);
  if (result < 0) return fail(std::generic_category().message(-result));
  std::cout << path << '\n';
  return 0;
}

}  // namespace pausestack::unwind

#endif
