#include "sampler/record/frame_namer.h"

namespace pausestack::sampler {

using report::Id;

Id FrameNamer::module_id(unwind::Module& module) {
  constexpr size_t kLongestProblem = 5000;  // It can quote a path from the binary.
  const auto [entry, is_new] = modules_.try_emplace(&module);
  if (is_new) {
    entry->second =
        recording_.modules.intern({module.origin().path, module.file().build_id(), symbolizer_.has_lines(module),
                                   symbolizer_.problem(module).substr(0, kLongestProblem)});
  }
  return entry->second;
}

std::vector<Id> FrameNamer::name(const unwind::RawFrame& raw, const unwind::CodeRegion& region,
                                 const Program& program) {
  unwind::Module& module = *region.module;
  const uint64_t address = raw.point.lookup_address() - region.bias;
  const auto [entry, is_new] = symbols_.try_emplace({&module, address});
  if (is_new) {
    const std::vector<unwind::SourceFrame> calls = raw.is_signal_frame
                                                       ? std::vector<unwind::SourceFrame>{{.function = "[signal]"}}
                                                       : symbolizer_.symbolize(module, address);
    for (const unwind::SourceFrame& call : calls) {
      entry->second.push_back({.function = call.function.empty()
                                               ? report::kNone
                                               : recording_.functions.intern({call.function, call.function_line}),
                               .file = call.file.empty() ? report::kNone : recording_.files.intern(call.file),
                               .line = call.file.empty() ? 0 : call.line,
                               .module = module_id(module),
                               .inlined = call.inlined});
      save_source_line(entry->second.back(), module, program);
    }
  }
  std::vector<Id> ids;
  for (report::Frame frame : entry->second) {
    frame.address = raw.point.pc;
    frame.offset = raw.point.pc - region.bias;
    frame.guessed = raw.guessed;
    ids.push_back(recording_.frames.intern(frame));
  }
  return ids;
}

Id FrameNamer::name_outside_modules(const unwind::RawFrame& raw, const unwind::CodeRegion* region,
                                    std::string_view function) {
  const bool is_in_file = region != nullptr && !region->path.empty();
  return recording_.frames.intern(
      {.function = function.empty() ? report::kNone : recording_.functions.intern({std::string(function)}),
       .module = is_in_file ? recording_.modules.intern({.path = region->path, .problem = "it could not be read"})
                            : report::kNone,
       .address = raw.point.pc,
       .guessed = raw.guessed});
}

void FrameNamer::save_source_line(const report::Frame& frame, const unwind::Module& module, const Program& program) {
  if (frame.line == 0) return;
  const bool is_confined = program.root != nullptr;
  const auto [entry, is_new] = sources_.try_emplace({frame.file, program.uid, is_confined});
  if (is_new) {
    entry->second =
        report::read_source(recording_.files[frame.file], source_map_,
                            {program.uid, program.gid, is_confined, is_confined ? program.root->get() : -1});
  }
  const std::string* text = entry->second ? entry->second->line(frame.line) : nullptr;
  if (text == nullptr) return;
  report::SourceFile& source = recording_.sources[frame.file];
  source.newer_than_binary |= module.file().modified() != 0 && entry->second->modified > module.file().modified();
  if (source.lines.emplace(frame.line, *text).second) writer_.write_source_line(frame.file, frame.line);
}

}  // namespace pausestack::sampler
