#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <random>
#include <sstream>

#include "report/analysis/pattern.h"
#include "report/export/export.h"
#include "report/recording/reader.h"
#include "report/views/annotate_view.h"
#include "report/views/diff_view.h"
#include "report/views/drill_view.h"
#include "report/views/dump_view.h"
#include "report/views/json_view.h"
#include "report/views/report_view.h"
#include "report/views/sample_view.h"
#include "report/views/verdict_view.h"
#include "sampler/cli/commands.h"
#include "sampler/cli/terminal.h"

namespace pausestack::cli {
namespace {

report::Recording load(const std::vector<std::string>& files, const Options& options) {
  report::Recording recording;
  for (const std::string& file : files) {
    if (const std::optional<std::string> warning = report::read_recording(file, recording))
      tell("warning: " + *warning);
  }
  report::add_missing_source_lines(recording, sampler::recorded_source_reader(options.session.recorder.source_map));
  return recording;
}

void show_samples(const report::Profile& profile, const Options& options) {
  const report::Look look = stdout_look(options.all_frames);
  if (!options.json) std::cout << report::headline(profile, report::judge(profile)) << '\n';
  if (options.all)
    return options.json ? report::print_all_samples_json(std::cout, profile)
                        : report::print_all_samples(std::cout, profile, look);
  const std::vector<report::Glimpse> glimpses =
      report::pick_glimpses(profile, report::chosen_stays(profile, false), options.count,
                            options.seed ? *options.seed : std::random_device()());
  options.json ? report::print_glimpses_json(std::cout, profile, glimpses)
               : report::print_glimpses(std::cout, profile, glimpses, look);
}

void show_diff(const Options& options) {
  const report::Recording first = load({options.files.at(0)}, options);
  const report::Recording second = load({options.files.at(1)}, options);
  // What a fix has removed is in only one of the two.
  report::Filter filter = options.filter;
  filter.must_match = false;
  const report::Profile before(first, filter);
  filter.must_match = report::chosen_stays(before, true).empty();
  const report::Profile after(second, filter);
  for (const std::vector<std::string>* patterns : {&filter.focus, &filter.ignore}) {
    for (const std::string& pattern : *patterns) report::check_pattern({&before.places(), &after.places()}, pattern);
  }
  options.json ? report::print_diff_json(std::cout, before, after)
               : report::print_diff(std::cout, before, after, stdout_look(options.all_frames));
}

void export_profile(const report::Profile& profile, report::RecordingSources& sources,
                    const std::vector<std::string>& files, const Options& options) {
  if (!options.output || options.output == "-") {
    if (options.format == "pprof" && isatty(STDOUT_FILENO) != 0)
      throw std::invalid_argument("pprof's format is binary. Name a file with -o");
    return report::write_export(std::cout, options.format, profile, sources);
  }
  const std::string& path = *options.output;
  for (const std::string& file : files) {
    if (std::error_code error; std::filesystem::equivalent(file, path, error)) {
      throw std::invalid_argument(fmt::format("-o {} would overwrite the recording. Name another file", path));
    }
  }
  sampler::OutputFile file(path);
  std::ostringstream text;
  report::write_export(text, options.format, profile, sources);
  if (!file.create(text.view())) file.fail();
}

}  // namespace

void show_dump(const report::Recording& recording, const Options& options) {
  const report::Profile profile(recording);
  options.json ? report::print_dump_json(std::cout, profile)
               : report::print_dump(std::cout, profile, stdout_look(options.all_frames));
  std::cout.flush();
}

void tell_of_saving(const sampler::RecordingFile& file) {
  if (file.is_held_back()) return tell(fmt::format("no pause was taken, so {} is left as it was", file.path()));
  tell(file.problem().value_or(fmt::format("saved {0}; `pausestack report{1}` and `pausestack samples{1}` show more",
                                           file.path(), file.is_default() ? "" : " " + file.path())));
}

void show_report(const report::Profile& profile, const Options& options) {
  const report::Look look = stdout_look(options.all_frames);
  if (options.json)
    return report::print_report_json(std::cout, profile,
                                     {options.grain == report::Grain::kFunction, options.tree, options.around});
  if (options.tree) return report::print_tree(std::cout, profile, options.grain, look);
  if (!options.around.empty()) return report::print_around(std::cout, profile, options.around, options.top, look);
  report::print_report(std::cout, profile, {options.grain, options.top}, look);
}

void run_file_command(const Options& options) {
  if (options.command == Command::kDiff) return show_diff(options);
  const std::vector<std::string> files =
      options.files.empty() ? std::vector<std::string>{sampler::kDefaultRecording} : options.files;
  const report::Recording recording = load(files, options);
  const report::Profile profile(recording, options.filter);
  report::RecordingSources sources(recording, sampler::recorded_source_reader(options.session.recorder.source_map));
  if (options.command == Command::kSamples) return show_samples(profile, options);
  if (options.command == Command::kExport) return export_profile(profile, sources, files, options);
  if (options.command == Command::kAnnotate)
    return report::print_annotated(std::cout, profile, sources, stdout_look(options.all_frames));
  show_report(profile, options);
}

}  // namespace pausestack::cli
