#include "report/analysis/python_code.h"

#include <algorithm>
#include <filesystem>

#include "report/knowledge/known_functions.h"

namespace pausestack::report {
namespace {

// What pip writes to start a package's command.
bool is_launcher(const Recording& recording, const Frame& frame) {
  const std::filesystem::path path = recording.files[frame.file];
  return recording.function_name(frame) == "<module>" && path.parent_path().filename() == "bin" &&
         path.extension() != ".py";
}

}  // namespace

bool PythonCode::update(const Recording& recording) {
  const auto before = std::tuple(has_frames_, most_own_, hosts_.size());
  for (; frames_seen_ < recording.frames.size(); ++frames_seen_) {
    const Frame& frame = recording.frames[frames_seen_];
    if (frame.kind != FrameKind::kPython || frame.file == kNone) continue;
    has_frames_ = true;
    if (!is_launcher(recording, frame)) most_own_ = std::min(most_own_, python_origin(recording.files[frame.file]));
  }
  for (; has_frames_ && stacks_seen_ < recording.stacks.size(); ++stacks_seen_) {
    const Stack& stack = recording.stacks[stacks_seen_];
    if (stack.caller == kNone || recording.frames[stack.frame].kind != FrameKind::kPython) continue;
    const Id module = recording.frames[recording.stacks[stack.caller].frame].module;
    if (module == kNone || !hosts_.insert(module).second) continue;
    const std::filesystem::path path = recording.modules[module].path;
    if (is_python_module(path.native())) library_folders_.insert(path.parent_path().parent_path() / "lib" / "");
  }
  return before != std::tuple(has_frames_, most_own_, hosts_.size());
}

// A program that has the interpreter linked in has code of its own beside it.
bool PythonCode::is_interpreter(const Recording& recording, const Frame& frame) const {
  if (!has_frames_ || frame.module == kNone) return false;
  const Module& module = recording.modules[frame.module];
  if (is_python_module(module.path)) return true;
  if (!hosts_.contains(frame.module)) return false;
  if (frame.file != kNone) return is_python_source(recording.files[frame.file]);
  return module.has_lines || frame.function == kNone || has_role(recording.function_name(frame), Role::kPythonApi);
}

bool PythonCode::is_library(const Recording& recording, const Frame& frame) const {
  if (frame.kind == FrameKind::kPython)
    return frame.file != kNone && python_origin(recording.files[frame.file]) > most_own_;
  if (!has_frames_ || frame.module == kNone) return false;
  const std::string& path = recording.modules[frame.module].path;
  if (python_origin(path) == PythonOrigin::kPackage) return most_own_ == PythonOrigin::kOwn || frame.line == 0;
  return std::ranges::any_of(library_folders_, [&](const std::string& folder) { return path.starts_with(folder); });
}

}  // namespace pausestack::report
