#include "unwind/elf/debuginfod.h"

#ifdef PAUSESTACK_STATIC

namespace pausestack::unwind {

Download download(Artifact /*artifact*/, const std::string& /*build_id*/, std::chrono::milliseconds /*timeout*/) {
  return {{}, "the static build has no debuginfod client; fetch the file with debuginfod-find and use --debug-dir"};
}

}  // namespace pausestack::unwind

#else

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/format.h>

#include <atomic>
#include <cerrno>
#include <memory>
#include <system_error>

namespace pausestack::unwind {
namespace {

thread_local std::chrono::steady_clock::time_point download_deadline;

int is_overdue(debuginfod_client* /*client*/, long /*done*/, long /*total*/) {
  return std::chrono::steady_clock::now() > download_deadline ? 1 : 0;
}

// Loaded on demand: with curl and TLS behind it, linking it would add 10 ms to every start.
template <typename Function>
Function* client_function(const char* name) {
  static void* const library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

}  // namespace

Download download(Artifact artifact, const std::string& build_id, std::chrono::milliseconds timeout) {
  static std::atomic<bool> timed_out = false;
  const char* const too_slow = "debuginfod timed out; raise --debuginfod-timeout";
  if (timed_out) return {{}, too_slow};

  auto* const begin = client_function<decltype(debuginfod_begin)>("debuginfod_begin");
  if (begin == nullptr) return {{}, "debuginfod needs the libdebuginfod1 package"};
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(
      begin(), client_function<decltype(debuginfod_end)>("debuginfod_end"));
  if (!client) return {{}, "the debuginfod client could not start"};

  download_deadline = std::chrono::steady_clock::now() + timeout;
  client_function<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(client.get(), is_overdue);
  auto* const find = client_function<decltype(debuginfod_find_debuginfo)>(
      artifact == Artifact::kDebugFile ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
  const int result = find(client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr);
  if (result >= 0) return {FileDescriptor(result), {}};
  if (is_overdue(nullptr, 0, 0) != 0) {
    timed_out = true;
    return {{}, too_slow};
  }
  if (result == -ENOENT) return {};
  return {{}, fmt::format("debuginfod failed: {}", std::generic_category().message(-result))};
}

}  // namespace pausestack::unwind

#endif
