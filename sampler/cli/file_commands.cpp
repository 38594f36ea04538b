#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <random>
#include <sstream>

#include "report/export/export.h"
#include "report/profile/filter.h"
#include "report/recording/reader.h"
#include "report/views/annotate_view.h"
#include "report/views/diff_view.h"
#include "report/views/drill_view.h"
#include "report/views/dump_view.h"
#include "report/views/findings_view.h"
#include "report/views/json_view.h"
#include "report/views/report_view.h"
#include "report/views/sample_view.h"
#include "sampler/cli/commands.h"
#include "sampler/cli/terminal.h"
#include "sampler/os/memory_limit.h"

namespace pausestack::cli {
namespace {

// The views take about as much memory again as the recording does.
std::function<void()> memory_check(const Options& options, const std::string& file) {
  const uint64_t budget = options.max_memory.value_or(sampler::usable_memory());
  return [budget, file, is_chosen = options.max_memory.has_value()] {
    if (sampler::own_data_size() <= budget / 2) return;
    throw std::runtime_error(
        fmt::format("{} needs more memory than the {} MiB that {}. Read only its start, as by `zcat -f FILE | head -n "
                    "100000 | pausestack report -`, or {}",
                    file, budget >> 20U, is_chosen ? "--max-memory allows" : "there is for pausestack here",
                    is_chosen ? "allow more" : "read it where there is more"));
  };
}

report::Recording load(const std::vector<std::string>& files, const Options& options) {
  const sampler::RecorderOptions& wishes = options.session.recorder;
  report::Recording recording;
  for (const std::string& file : files) {
    const report::ReadOptions how{wishes.native_only, wishes.keeps_secrets, memory_check(options, file)};
    if (const std::optional<std::string> warning = report::read_recording(file, recording, how))
      tell("warning: " + *warning);
  }
  report::add_missing_source_lines(recording, sampler::recorded_source_reader(options.session.recorder.source_map));
  return recording;
}

void show_samples(const report::Profile& profile, const Options& options) {
  const report::Look look = stdout_look(options.all_frames);
  if (!options.json) std::cout << report::headline(report::Diagnosis(profile)) << '\n';
  if (options.all)
    return options.json ? report::print_all_samples_json(std::cout, profile)
                        : report::print_all_samples(std::cout, profile, look);
  const std::vector<report::Glimpse> glimpses =
      report::pick_glimpses(profile, report::chosen_stays(profile, false), options.count,
                            options.seed ? *options.seed : std::random_device()());
  options.json ? report::print_glimpses_json(std::cout, profile, glimpses)
               : report::print_glimpses(std::cout, profile, glimpses, look);
}

void save_output(const std::string& path, std::string_view text, const std::vector<std::string>& recordings) {
  for (const std::string& file : recordings) {
    if (std::error_code error; std::filesystem::equivalent(file, path, error))
      throw std::invalid_argument(fmt::format("writing {} would overwrite the recording. Name another file", path));
  }
  sampler::OutputFile file(path);
  if (!file.create(text)) file.fail();
}

void show_diff(const Options& options) {
  const report::Recording first = load({options.files.at(0)}, options);
  const report::Recording second = load({options.files.at(1)}, options);
  // What a fix has removed is in only one of the two.
  report::Filter filter = options.filter;
  filter.must_match = false;
  const report::Profile before(first, filter);
  const report::Profile after(second, filter);
  report::check_patterns({&before.places(), &after.places()}, filter);
  if (filter.chooses_samples() && report::chosen_stays(before, true).empty() &&
      report::chosen_stays(after, true).empty())
    throw std::runtime_error(filter.describe() + " matches no sample of either recording. Widen the filter");
  if (options.output) {
    std::ostringstream page;
    report::write_diff_html(page, before, after);
    save_output(*options.output, page.view(), options.files);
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
  std::ostringstream text;
  report::write_export(text, options.format, profile, sources);
  save_output(*options.output, text.view(), files);
}

int status_by_findings(const report::Diagnosis& diagnosis, const Options& options) {
  constexpr int kFound = 3;
  return std::ranges::any_of(options.fail_on, [&](report::FindingKind kind) { return diagnosis.has(kind); }) ? kFound
                                                                                                             : 0;
}

report::SavedAs name_in_commands(const std::vector<std::string>& files) {
  std::vector<std::string> words;
  std::ranges::transform(files, std::back_inserter(words), report::shell_word);
  return words.size() > 2 ? "FILE..." : fmt::to_string(fmt::join(words, " "));
}

}  // namespace

int show_dump(const report::Recording& recording, const Options& options) {
  const report::Profile profile(recording);
  const report::Diagnosis diagnosis(profile);
  options.json ? report::print_dump_json(std::cout, diagnosis)
               : report::print_dump(std::cout, diagnosis, stdout_look(options.all_frames));
  std::cout.flush();
  return status_by_findings(diagnosis, options);
}

report::SavedAs saved_name(const sampler::RecordingFile& file) {
  if (file.problem()) return std::nullopt;
  return file.is_default() ? "" : report::shell_word(file.path());
}

void tell_of_saving(const sampler::RecordingFile& file) {
  if (file.is_held_back()) return tell(fmt::format("no pause was taken, so {} is left as it was", file.path()));
  tell(file.problem().value_or(
      fmt::format("saved {0}; `{2}pausestack report{1}` and `{2}pausestack samples{1}` show more", file.path(),
                  file.is_default() ? "" : " " + file.path(), is_under_sudo() ? "sudo " : "")));
}

int show_report(const report::Profile& profile, const report::SavedAs& saved_as, const Options& options) {
  report::Look look = stdout_look(options.all_frames);
  look.saved_as = saved_as;
  const report::Diagnosis diagnosis(profile);
  if (options.json) {
    report::print_report_json(std::cout, diagnosis,
                              {options.grain == report::Grain::kFunction, options.tree, options.around,
                               options.by_process, saved_as, options.by_self, options.by_value});
  } else if (options.tree) {
    report::print_tree(std::cout, diagnosis, options.grain, look);
  } else if (!options.by_value.empty()) {
    report::print_by_value(std::cout, diagnosis, options.by_value, options.top, look);
  } else if (!options.around.empty()) {
    report::print_around(std::cout, diagnosis, options.around, options.top, look);
  } else {
    report::print_report(std::cout, diagnosis,
                         {options.grain, options.top, options.by_process, options.stalls, options.by_self}, look);
  }
  return status_by_findings(diagnosis, options);
}

int run_file_command(const Options& options) {
  if (options.command == Command::kDiff) {
    show_diff(options);
    return 0;
  }
  const std::vector<std::string> files =
      options.files.empty() ? std::vector<std::string>{sampler::kDefaultRecording} : options.files;
  const report::Recording recording = load(files, options);
  const report::Profile profile(
      recording, options.stall ? narrow_to_stall(recording, options.filter, *options.stall) : options.filter);
  if (options.command == Command::kReport) return show_report(profile, name_in_commands(options.files), options);
  report::RecordingSources sources(recording, sampler::recorded_source_reader(options.session.recorder.source_map));
  if (options.command == Command::kSamples) show_samples(profile, options);
  if (options.command == Command::kExport) export_profile(profile, sources, files, options);
  if (options.command == Command::kAnnotate)
    report::print_annotated(std::cout, profile, sources, options.top, stdout_look(options.all_frames));
  return 0;
}

}  // namespace pausestack::cli
