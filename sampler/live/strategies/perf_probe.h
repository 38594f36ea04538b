#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "sampler/os/proc_file.h"
#include "unwind/base/memory.h"

namespace pausestack::sampler {

/// Has the kernel copy one thread's registers and stack from a timer interrupt, without stopping it.
class PerfProbe {
 public:
  /// Null on failure, with the reason in errno.
  static std::unique_ptr<PerfProbe> open(pid_t tid);

  PerfProbe(FileDescriptor event, std::span<uint8_t> ring, bool sees_kernel)
      : event_(std::move(event)), ring_(ring), sees_kernel_(sees_kernel) {}
  PerfProbe(const PerfProbe&) = delete;
  PerfProbe& operator=(const PerfProbe&) = delete;
  ~PerfProbe();

  /// Asks for one sample, which is taken once the thread has run for 10 microseconds.
  void arm();
  void disarm();
  /// False while there is no sample.
  bool take(unwind::Registers& registers, unwind::CopiedMemory& stack);

  /// If not, a thread in a system call is sampled only when it has left it.
  [[nodiscard]] bool sees_kernel() const { return sees_kernel_; }

 private:
  FileDescriptor event_;
  std::span<uint8_t> ring_;
  bool sees_kernel_;
  bool owes_sample_ = false;
};

/// Why perf_event_open failed with `error`, and which setting would allow it.
std::string explain_perf_refusal(int error, int paranoid_level);
std::string explain_perf_refusal(int error);

}  // namespace pausestack::sampler
