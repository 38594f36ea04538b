#pragma once

#include <optional>

#include "report/recording/recording.h"
#include "sampler/core/core_notes.h"
#include "sampler/model/system_call.h"

namespace pausestack::sampler {

/// Where the thread was waiting, or nothing if it was running.
///
/// A core file has no states. But a thread is woken to be dumped, so one that was blocked in a call has been left with
/// the result of an interrupted one.
std::optional<WaitPoint> infer_wait(const CoreThread& thread, const unwind::Architecture& architecture,
                                    const unwind::Memory& memory);

/// Nothing if the process did not die, as when gcore made the file.
std::optional<report::Crash> infer_crash(const CoreNotes& notes);

}  // namespace pausestack::sampler
