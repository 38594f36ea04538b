#include "report/analysis/places.h"

#include <algorithm>

#include "report/analysis/names.h"
#include "report/text.h"

namespace pausestack::report {
namespace {

using Names = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Names prefixes) {
  return std::ranges::any_of(prefixes, [text](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_system_path(std::string_view path) {
  return starts_with_any(path, {"/usr/lib/", "/usr/lib32/", "/usr/lib64/", "/usr/libexec/", "/lib/", "/lib32/",
                                "/lib64/", "/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/"});
}

bool is_runtime_module(std::string_view path) {
  const std::string_view name = base_name(path);
  const Names stems = {"libc",
                       "libm",
                       "ld",
                       "libpthread",
                       "libdl",
                       "librt",
                       "libstdc++",
                       "libgcc_s",
                       "libc++",
                       "libc++abi",
                       "libgomp",
                       "libasan",
                       "libtsan",
                       "libstd",
                       "libjemalloc",
                       "libtcmalloc",
                       "libtcmalloc_minimal",
                       "[vdso]",
                       "[vsyscall]"};
  return std::ranges::find(stems, name.substr(0, name.find_first_of(".-"))) != stems.end();
}

bool is_system_source(std::string_view path) {
  // A container's file may go by /proc/PID/root/PATH.
  if (const size_t root = path.find("/root/"); path.starts_with("/proc/") && root != std::string_view::npos)
    path.remove_prefix(root + 5);
  const Names parts = {"/include/c++/",    "/.cargo/registry/", "/rustlib/src/",
                       "/go/src/runtime/", "/go/pkg/mod/",      "sysdeps/"};
  return starts_with_any(path, {"/usr/include/", "/usr/lib/", "/usr/local/go/", "/usr/share/go", "/rustc/",
                                "/usr/src/rustc-", "/usr/share/cargo/", "/rust/deps/"}) ||
         std::ranges::any_of(parts,
                             [path](std::string_view part) { return path.find(part) != std::string_view::npos; });
}

// For code that is linked into the program without its lines.
bool is_runtime_function(std::string_view name) {
  return name == "_start" || name == "start_thread" || name == "clone" || name == "clone3" || name == "start" ||
         name == "execute_native_thread_routine" || name == "[signal]" || name.ends_with("@plt") ||
         starts_with_any(name, {"std::", "__", "core::", "alloc::", "<std::", "<core::", "<alloc::", "_start_c",
                                "libc_start", "_IO_", "_int_"});
}

}  // namespace

bool Places::judge_library(const Frame& frame) const {
  if (frame.module != kNone && !is_program_[frame.module]) {
    // For a program that is itself part of the system, its libraries are as much the user's as it is.
    const std::string& path = recording_->modules[frame.module].path;
    if (is_runtime_module(path) || (has_own_program_ && is_system_path(path))) return true;
  }
  // With -trimpath, the paths of Go's runtime do not say where it was installed.
  if (starts_with_any(recording_->function_name(frame), {"runtime.", "runtime/", "internal/"})) return true;
  if (frame.file != kNone) return is_system_source(recording_->files[frame.file]);
  return is_runtime_function(recording_->function_name(frame));
}

void Places::update() {
  const Recording& recording = *recording_;
  is_program_.resize(recording.modules.size());
  for (const Process& process : recording.processes) {
    if (process.program == kNone) continue;
    is_program_[process.program] = true;
    has_own_program_ |= !is_system_path(recording.modules[process.program].path);
  }
  for (auto id = static_cast<Id>(short_names_.size()); id < recording.functions.size(); ++id) {
    short_names_.push_back(short_name(recording.functions[id].name));
    name_of_function_.push_back(names_.intern(recording.functions[id].name));
  }
  has_names_.resize(recording.modules.size());
  for (auto id = static_cast<Id>(frames_.size()); id < recording.frames.size(); ++id) {
    const Frame& frame = recording.frames[id];
    if (frame.module != kNone && frame.function != kNone && !judge_library(frame)) has_names_[frame.module] = true;
  }
  for (auto id = static_cast<Id>(frames_.size()); id < recording.frames.size(); ++id) {
    const Frame& frame = recording.frames[id];
    // Builds of one program, in merged recordings, differ in module and agree in its path. Overloads, lambdas and
    // static functions can share a name, and differ in their first line.
    const Id module = frame.module == kNone ? kNone : names_.intern(recording.modules[frame.module].path);
    const Id function =
        frame.function != kNone
            ? keys_.intern({0, name_of_function_[frame.function], frame.inlined || frame.file != kNone ? kNone : module,
                            recording.functions[frame.function].line})
            : keys_.intern({1, module, kNone, frame.offset.value_or(frame.address.value_or(0))});
    // Go puts every wrapper that it makes on one line.
    const bool has_line =
        frame.file != kNone && frame.line != 0 && !recording.files[frame.file].ends_with("<autogenerated>");
    const Id line = has_line ? keys_.intern({2, frame.file, kNone, frame.line}) : function;
    const bool is_library = judge_library(frame);
    const bool is_bare =
        frame.function == kNone && frame.line == 0 && frame.module != kNone && has_names_[frame.module];
    const Id name = frame.function == kNone ? function : keys_.intern({3, name_of_function_[frame.function], kNone, 0});
    frames_.push_back({line, function, name, is_library, is_library || is_bare, judge_trampoline(id)});
  }
  for (auto id = static_cast<Id>(own_frames_.size()); id < recording.stacks.size(); ++id) {
    const Stack& stack = recording.stacks[id];
    own_frames_.push_back(!is_folded(stack.frame) ? stack.frame
                          : stack.caller == kNone ? kNone
                                                  : own_frames_[stack.caller]);
    const Id job = stack.caller == kNone ? kNone : job_frames_[stack.caller];
    job_frames_.push_back(job != kNone || is_trampoline(stack.frame) ? job : stack.frame);
  }
}

bool Places::judge_trampoline(Id frame) const {
  const std::string& name = function_name(frame);
  // Without debug information, this is the only name for the code that a Rust thread was started with.
  if (name.ends_with(kRustThreadStart)) return recording_->frames[frame].line != 0;
  // Go's threads come to its scheduler by many ways.
  const Names go = {"runtime.goexit",  "runtime.mstart",      "runtime.mcall",    "runtime.rt0_go",
                    "runtime.clone",   "runtime.morestack",   "runtime.newstack", "runtime.gopreempt_m",
                    "runtime.gosched", "runtime.preemptPark", "runtime.park_m",   "runtime.exitsyscall"};
  return name.empty() || name == "execute_native_thread_routine" || starts_with_any(name, go) ||
         starts_with_any(name, {"std::", "core::", "<", "__", "_start", "clone", "start"});
}

Id Places::job_frame(Id stack) const {
  return job_frames_[stack] != kNone ? job_frames_[stack] : recording_->stacks[stack].frame;
}

Id Places::own_frame(Id stack) const {
  if (stack == kNone) return kNone;
  return own_frames_[stack] != kNone ? own_frames_[stack] : recording_->stacks[stack].frame;
}

const std::string& Places::function_name(Id frame) const {
  static const std::string kUnknown;
  const Id function = recording_->frames[frame].function;
  return function == kNone ? kUnknown : short_names_[function];
}

}  // namespace pausestack::report
