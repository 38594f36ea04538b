#pragma once

#include <chrono>
#include <string>

#include "unwind/base/file_descriptor.h"

namespace pausestack::unwind {

struct Download {
  FileDescriptor file;
  std::string problem;  ///< Empty if the servers merely lack the file.
};

enum class Artifact { kDebugFile, kExecutable };

/// Asks the servers in DEBUGINFOD_URLS. After one timeout no further request is made.
Download download(Artifact artifact, const std::string& build_id, std::chrono::milliseconds timeout);

/// A download runs in a process of its own, by this name, which is killed when its time is up. The library's own way to
/// cancel one is not heard while a server is silent, and leaves "not found" in the cache.
inline constexpr std::string_view kDebuginfodClient = "debuginfod-find";

}  // namespace pausestack::unwind
