#pragma once

#include <string>

#include "sampler/core/core_file.h"

namespace pausestack::sampler {

struct OpenedCore {
  FileDescriptor file;  ///< Plain, and open to reads at any offset.
  std::string name;     ///< For messages.
  uid_t owner = 0;      ///< Who could have written it.
  int64_t modified = 0;
};

/// Opens a core file; "-" is standard input. One that comes through a pipe, or is compressed with gzip, zstd, xz or
/// lz4, is unpacked into an unnamed, sparse file in TMPDIR or /var/tmp, as far as its data goes.
///
/// Throws std::runtime_error with the cause and the cure.
OpenedCore open_core(const std::string& path);

}  // namespace pausestack::sampler
