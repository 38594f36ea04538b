#pragma once

#include "sampler/live/pause/pause.h"
#include "sampler/live/strategies/busy_threads.h"

// Copies, without a stop, of what a perf sample cannot hold: a deep stack, or a script's frames.
namespace pausestack::sampler {

CallSite call_site_of(const Capture& capture, const unwind::Registers& registers);

/// Copies a thread that is off its core, and so keeps still, by the registers in its log. Returns how it had left the
/// core; nothing if the log has no registers, or the thread was back before the copy was done.
std::optional<Switch> copy_off_core(Capture& capture, BusyThread& busy, CopyBudget& budget);

/// The script's frames of a thread that is off its core, which need no registers. Null if it was not, throughout.
/// Those of a thread that has not run since a sleep are of that sleep, and the capture's phase then says so.
std::unique_ptr<ScriptStack> copy_script_off_core(Capture& capture, const BusyThread& busy);

/// The stack of a running thread from `registers` outwards, as it is now. Only its outer part can be trusted.
unwind::CopiedMemory copy_outer_stack(const Capture& capture, const unwind::Registers& registers, CopyBudget& budget);

/// Lengthens the stack of a perf sample that has just been taken, by as much as is still as it was in a copy from
/// `before` the sample.
void add_outer_stack(Capture& capture, const unwind::CopiedMemory& before, CopyBudget& budget);

}  // namespace pausestack::sampler
