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
      const Source* source = call.file.empty() ? nullptr : &source_of(call.file, module, program);
      entry->second.push_back({.function = call.function.empty()
                                               ? report::kNone
                                               : recording_.functions.intern({call.function, call.function_line}),
                               .file = source == nullptr ? report::kNone : source->file,
                               .line = source == nullptr ? 0 : call.line,
                               .module = module_id(module),
                               .inlined = call.inlined});
      if (source != nullptr) save_source_line(*source, call.line, module);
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

// One path can name different files in two containers. All but the first go by the path that leads to them from here.
const FrameNamer::Source& FrameNamer::source_of(const std::string& path, const unwind::Module& module,
                                                const Program& program) {
  const bool is_confined = program.root != nullptr;
  const Source*& source = sources_[{path, program.uid, is_confined ? &module : nullptr}];
  if (source != nullptr) return *source;
  std::optional<report::SourceText> text = report::read_source(
      path, source_map_, {program.uid, program.gid, is_confined, is_confined ? program.root->get() : -1});
  bool is_path_taken = false;
  for (auto [version, end] = versions_.equal_range(path); version != end; ++version) {
    const std::optional<report::SourceText>& known = version->second.text;
    if (known && text ? known->lines == text->lines : !known && !text) return *(source = &version->second);
    is_path_taken |= known && text;
  }
  const Id file = recording_.files.intern(is_path_taken ? proc_path(program.pid, "root") + path : path);
  return *(source = &versions_.emplace(path, Source{file, std::move(text)})->second);
}

void FrameNamer::save_source_line(const Source& source, uint32_t line, const unwind::Module& module) {
  const std::string* text = source.text ? source.text->line(line) : nullptr;
  if (text == nullptr) return;
  report::SourceFile& saved = recording_.sources[source.file];
  saved.newer_than_binary |= module.file().modified() != 0 && source.text->modified > module.file().modified();
  if (saved.lines.emplace(line, *text).second) writer_.write_source_line(source.file, line);
}

}  // namespace pausestack::sampler
