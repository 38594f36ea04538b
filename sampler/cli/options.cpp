#include "sampler/cli/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <iostream>

#include "report/export/export.h"
#include "report/text.h"
#include "sampler/cli/examples.h"
#include "sampler/cli/spelling.h"
#include "sampler/cli/values.h"
#include "sampler/live/target/finder.h"

namespace pausestack::cli {
namespace {

using namespace std::chrono_literals;
using Text = const std::string&;

constexpr const char* kNoTarget =
    "no target. Give a pid, a process name, or -- COMMAND; or one of --port, --container, --unit and --cgroup";

// The headings of the help.
constexpr const char* kSampling = "Sampling";
constexpr const char* kOutput = "Output";
constexpr const char* kSymbols = "Symbols and sources";
constexpr const char* kData = "What is read and kept";

std::string filled_in(Text text) {
  std::string value = report::trimmed(text);
  if (value.empty()) throw std::invalid_argument("the value is empty");
  return value;
}

// Every value goes through our own parsers: CLI11 would read 010 as 8, and split [a,b] in two.
class Flags {
 public:
  Flags(CLI::App& app, Options& options) : app_(app), options_(options) {}

  /// The help lists the flags that follow under this heading.
  Flags& group(const char* heading) {
    app_.option_defaults()->group(heading);
    return *this;
  }

  Flags& target();
  Flags& capture();
  Flags& workload(sampler::WorkloadKind kind, const char* value_kind, const char* help);
  Flags& core();
  Flags& schedule();
  Flags& filters();
  Flags& sources();
  Flags& table();
  Flags& fail_on();
  Flags& watch();
  Flags& timeout() {
    return group(kSampling).value("--timeout", "TIME",
                                  "If the command is still running then, dump it to stderr, end it and exit with 124",
                                  [&o = options_](Text text) { o.timeout = parse_duration(text, 1ms); });
  }
  Flags& files(const char* help);
  Flags& json() { return group(kOutput).flag("--json", "Print one JSON document", options_.json); }
  Flags& all_frames() {
    return group(kOutput).flag("--all-frames", "Unfold library frames, templates and recursion", options_.all_frames);
  }
  Flags& seed(const char* help) {
    return value("--seed", "N", help, [&o = options_](Text text) { o.seed = parse_count(text, 0); });
  }
  Flags& output(const char* help) {
    return group(kOutput).value("-o,--output", "FILE", help, [&o = options_](Text text) { o.output = text; });
  }

  Flags& flag(const char* name, const char* help, bool& is_set) {
    app_.add_flag(name, is_set, help);
    return *this;
  }

  Flags& value(const std::string& name, const std::string& kind, const std::string& help,
               const std::function<void(Text)>& take) {
    const auto take_all = [name, take](const CLI::results_t& values) {
      try {
        for (const std::string& text : values) take(text);
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(name.substr(name.find("--")) + ": " + error.what());
      }
      return true;
    };
    app_.add_option(name, take_all, help)->type_name(kind)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    return *this;
  }

  Flags& choice(const char* name, const std::vector<std::string>& words, const char* help,
                const std::function<void(size_t)>& take) {
    return value(name, CLI::detail::join(words, "|"), help,
                 [words, take](Text text) { take(parse_choice(text, words)); });
  }

  Flags& list(const char* name, const char* kind, const char* help, std::vector<std::string>& values) {
    return value(name, kind, help, [&values](Text text) { values.push_back(filled_in(text)); });
  }

 private:
  CLI::App& app_;
  Options& options_;
};

std::string existing_directory(Text text) {
  std::error_code error;
  if (!std::filesystem::is_directory(text, error)) throw std::invalid_argument("'" + text + "' is not a directory");
  return std::filesystem::absolute(text);
}

std::string function_and_argument(Text text) {
  std::string what = report::trimmed(text);
  const size_t colon = what.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == what.size() || what[colon - 1] == ':')
    throw std::invalid_argument("'" + text + "' is not FUNCTION:ARGUMENT, such as expand:name");
  return what;
}

bool is_list_of_pids(Text text) {
  return text.find_first_not_of("0123456789, \t\r\n") == std::string::npos && !split_list(text).empty();
}

void add_targets(Text text, std::vector<std::string>& targets) {
  for (const std::string& target : is_list_of_pids(text) ? split_list(text) : std::vector{text})
    targets.push_back(target);
}

Flags& Flags::fail_on() {
  return group(kOutput).value(
      "--fail-on", "KIND", "Exit with 3 if there is such a finding, as deadlock or blocked",
      [&o = options_](Text text) {
        const std::vector<std::string> kinds(report::kFindingNames.begin(), report::kFindingNames.end());
        for (const std::string& word : split_list(text).empty() ? std::vector{text} : split_list(text))
          o.fail_on.push_back(static_cast<report::FindingKind>(parse_choice(word, kinds)));
      });
}

std::string port_number(Text text) {
  // As ss shows it, a port comes after an address and a colon.
  const uint64_t port = parse_count(text.starts_with(':') ? text.substr(1) : text, 1);
  if (port > UINT16_MAX) throw std::invalid_argument("'" + text + "' is not a port, which is at most 65535");
  return std::to_string(port);
}

Flags& Flags::workload(sampler::WorkloadKind kind, const char* value_kind, const char* help) {
  const std::string name = "--" + std::string(name_of(kind));
  return value(name, value_kind, help, [&o = options_, kind](Text given) {
    const std::string text = filled_in(given);
    if (o.workload)
      throw std::invalid_argument("two targets. Give one of --port, --container, --unit and --cgroup, once");
    o.workload = {kind, kind == sampler::WorkloadKind::kPort ? port_number(text) : text};
  });
}

Flags& Flags::target() {
  Options& o = options_;
  sampler::SessionOptions& s = o.session;
  const auto take_targets = [&o](const CLI::results_t& values) {
    for (const std::string& text : values) add_targets(text, o.targets);
    return true;
  };
  app_.add_option("TARGET", take_targets, "Pids, a process name, or -- COMMAND ARGS...")
      ->type_name("")
      ->expected(1, -1)
      ->allow_extra_args();
  group("Target");
  value("-p,--pid", "PID", "The same as a pid as TARGET", [&o](Text text) {
    if (!is_list_of_pids(text)) throw std::invalid_argument("'" + text + "' is not a pid. Give a name without -p");
    add_targets(text, o.targets);
  });
  workload(sampler::WorkloadKind::kPort, "PORT", "Whoever listens there, or the container that publishes it");
  workload(sampler::WorkloadKind::kContainer, "NAME|ID", "A container of Docker, Podman, containerd or CRI-O");
  workload(sampler::WorkloadKind::kUnit, "UNIT", "A unit of systemd");
  workload(sampler::WorkloadKind::kCgroup, "PATH", "A cgroup, with those below it");
  choice("--list", {sampler::kWorkloadKinds.begin(), sampler::kWorkloadKinds.end()},
         "Only list what that flag could be given now",
         [&o](size_t index) { o.listed = static_cast<sampler::WorkloadKind>(index); });
  flag("--all-matches", "Sample all that have the name, where several do", o.all_matches);
  app_.add_flag_callback(
      "--children", [&o] { o.children = true; }, "Take in descendants too (the default for a launch)");
  app_.add_flag_callback(
      "--no-children", [&o] { o.children = false; }, "Sample no descendant, nor any peer, unasked");
  return flag("--follow", "Also sample the processes that the target waits for", s.live.plan.follows);
}

Flags& Flags::capture() {
  Options& o = options_;
  sampler::SessionOptions& s = o.session;
  group(kSampling);
  value("--delay", "TIME", "Wait before the first pause",
        [&s](Text text) { s.live.plan.delay = parse_duration(text, 0s); });
  choice("--stop", {"auto", "running", "all", "none"},
         "Which threads a pause stops (auto: none, where perf events are allowed)",
         [&o](size_t index) { o.stop = static_cast<sampler::StopMode>(index); });
  value("--max-memory", "SIZE", "For copies of stacks and debug information; beyond it the deepest stacks are cut",
        [&o](Text text) { o.max_memory = parse_size(text, 8 << 20); });
  choice("--unwinder", {"libdw", "libunwind"}, "What walks stopped threads (libdw)",
         [&s](size_t index) { s.live.capture.use_libunwind = index == 1; });
  group(kData);
  flag("--args", "Save and show each frame's arguments, which may be secrets", s.live.capture.with_arguments);
  group(kSymbols);
  value("--debug-dir", "DIR", "Also look for debug files here",
        [&s](Text text) { s.recorder.debug.directories.push_back(existing_directory(text)); });
  flag("--debuginfod", "Download debug files from the servers in DEBUGINFOD_URLS", s.recorder.debug.use_debuginfod);
  value("--debuginfod-timeout", "TIME", "Give up a download after this long (30s)", [&s](Text text) {
    s.recorder.debug.debuginfod_timeout = std::chrono::ceil<std::chrono::milliseconds>(parse_duration(text, 1ms));
  });
  return sources().all_frames();
}

Flags& Flags::core() {
  Options& o = options_;
  group("Core files");
  value("--core", "FILE", "Read a core file, plain or compressed; - is standard input",
        [&o](Text text) { o.core = text; });
  value("--exe", "FILE", "The core file's program, if it has moved", [&o](Text text) { o.executable = text; });
  return value("--sysroot", "DIR", "Find the core file's binaries under DIR",
               [&o](Text text) { o.sysroot = existing_directory(text); });
}

Flags& Flags::schedule() {
  sampler::Plan& plan = options_.session.live.plan;
  group(kSampling);
  value("-n,--pauses", "N", "End after N pauses", [&plan](Text text) { plan.pauses = parse_count(text, 1); });
  value("-d,--duration", "TIME", "End after this long, such as 10s",
        [&plan](Text text) { plan.duration = parse_duration(text, 1us); });
  value("-i,--interval", "TIME", "The mean gap between pauses (10ms)",
        [&plan](Text text) { plan.interval = parse_duration(text, 1us); });
  value("--max-hold", "PERCENT", "Slow down rather than hold the target longer (10%)",
        [&plan](Text text) { plan.most_held = parse_percentage(text, 50); });
  return seed("Repeat the same random gaps").output("Where to save the recording; %h is the host and %p the pid");
}

Flags& Flags::watch() {
  WatchOptions& w = options_.watch;
  const auto command = [](std::string& setting) {
    return [&setting](Text text) {
      setting = report::trimmed(text);
      if (setting.empty()) throw std::invalid_argument("the command is empty");
    };
  };
  group("Captures and their triggers");
  value("-o,--output", "DIR", "The folder to save captures in", [&o = options_](Text text) { o.output = text; });
  value("--keep", "TIME", "How much of the past a capture has (60s)",
        [&w](Text text) { w.keep = parse_duration(text, 1s); });
  value("--stall", "TIME", "Save a capture for a stall of this length (1s)",
        [&w](Text text) { w.stall = parse_duration(text, 10ms); });
  value("--cpu", "PERCENT", "Save one when it uses more of a core than this, such as 150%",
        [&w](Text text) { w.cpu = parse_percentage(text, 1e5); });
  value("--check", "COMMAND", "Save one when this command fails or is slow", command(w.check));
  value("--check-interval", "TIME", "Between checks (1s)",
        [&w](Text text) { w.check_interval = parse_duration(text, 100ms); });
  value("--check-timeout", "TIME", "A check is slow after this long (2s)",
        [&w](Text text) { w.check_timeout = parse_duration(text, 100ms); });
  value("--run", "COMMAND", "Call this with the path of each saved recording", command(w.run));
  value("--max-size", "SIZE", "Remove the oldest captures beyond this (500M)",
        [&w](Text text) { w.most_bytes = parse_size(text, 16 << 10); });
  group(kSampling);
  value("-d,--duration", "TIME", "End after this long",
        [&plan = options_.session.live.plan](Text text) { plan.duration = parse_duration(text, 1ms); });
  return value("-i,--interval", "TIME", "The mean gap between pauses (an eighth of --stall, from 5ms to 100ms)",
               [&w](Text text) { w.interval = parse_duration(text, 100us); });
}

Flags& Flags::filters() {
  report::Filter& filter = options_.filter;
  group("Filters");
  list("--thread", "NAME|ID", "Only these threads, or this group of threads", filter.threads);
  list("--process", "NAME|PID", "Only these processes", filter.processes);
  value("--from", "TIME", "Only pauses from this time on",
        [&filter](Text text) { filter.from = parse_duration(text, 0s); });
  value("--to", "TIME", "Only pauses up to this time", [&filter](Text text) { filter.to = parse_duration(text, 0s); });
  choice("--state", {"running", "waiting"}, "Only samples in this state",
         [&filter](size_t index) { filter.running = index == 0; });
  if (app_.get_name() != "top" && app_.get_name() != "diff")
    value("--stall", "N", "Only that stall, as `report --stalls` numbers them",
          [&o = options_](Text text) { o.stall = parse_count(text, 1); });
  list("--focus", "WHERE", "Only samples in a function pattern or at FILE:LINE", filter.focus);
  return list("--ignore", "WHERE", "Leave out such samples", filter.ignore);
}

Flags& Flags::sources() {
  group(kData);
  flag("--native-only", "Only native frames: no script's, and no tasks", options_.session.recorder.native_only);
  flag("--keep-secrets", "Mask nothing in command lines, names, source lines and statements",
       options_.session.recorder.keeps_secrets);
  return group(kSymbols).value("--source-map", "OLD=NEW", "Find sources built in OLD under NEW",
                               [&o = options_](Text text) {
                                 const auto [from, to] = parse_mapping(text);
                                 o.session.recorder.source_map.emplace_back(from, existing_directory(to));
                               });
}

Flags& Flags::table() {
  Options& o = options_;
  group(kOutput);
  choice("--by", {"line", "function", "process"}, "What a row is (line)", [&o](size_t index) {
    o.grain = index == 1 ? report::Grain::kFunction : report::Grain::kLine;
    o.by_process = index == 2;
  });
  choice("--sort", {"total", "self"}, "Order rows by all their time, or by that with nothing called (total)",
         [&o](size_t index) { o.by_self = index == 1; });
  return value("--top", "N", "Show N rows for every group of threads",
               [&o](Text text) { o.top = parse_count(text, 1); });
}

Flags& Flags::files(const char* help) {
  const auto take = [&o = options_](const CLI::results_t& values) {
    o.files = values;
    return true;
  };
  app_.add_option("FILE", take, help)->type_name("")->expected(1, -1)->allow_extra_args();
  return value("--max-memory", "SIZE", "Refuse a recording that needs more (all that is free)",
               [&o = options_](Text text) { o.max_memory = parse_size(text, 8 << 20); });
}

void define_commands(CLI::App& app, Options& o) {
  const char* const recordings = "Recordings, merged (pausestack.jsonl; - is standard input)";
  const auto command = [&](const char* name, Command which, const char* help) {
    return Flags(*app.add_subcommand(name, help)->callback([&o, which] { o.command = which; }), o);
  };
  command("record", Command::kRecord, "Sample a process, save the recording and report")
      .target()
      .schedule()
      .timeout()
      .table()
      .flag("--print", "Show each sample as it is taken", o.print)
      .fail_on()
      .json()
      .capture();
  command("dump", Command::kDump, "Show every thread now, what it waits for, and deadlocks")
      .target()
      .core()
      .fail_on()
      .output("Also save it as a recording; %h is the host and %p the pid")
      .json()
      .timeout()
      .capture()
      .group(kData)
      .flag("--locals", "Show a script's arguments and local variables, which may be secrets",
            o.session.live.capture.with_locals);
  command("samples", Command::kSamples, "Show samples from a recording")
      .files(recordings)
      .group(kOutput)
      .value("-n,--count", "N", "How many to pick at random (10)", [&o](Text text) { o.count = parse_count(text, 1); })
      .flag("--all", "Show all, in time order", o.all)
      .seed("Repeat the same picks")
      .filters()
      .sources()
      .all_frames()
      .json();
  command("report", Command::kReport, "Show each line's share of wall time")
      .files(recordings)
      .table()
      .value("--around", "WHERE", "Show the callers and callees of a function or FILE:LINE",
             [&o](Text text) { o.around = report::trimmed(text); })
      .value("--by-value", "FUNCTION:ARGUMENT",
             "Split a function's time by an argument, of a recording made with --args",
             [&o](Text text) { o.by_value = function_and_argument(text); })
      .flag("--stalls", "List the rare long stretches under one call", o.stalls)
      .flag("--tree", "Show the call tree", o.tree)
      .fail_on()
      .filters()
      .sources()
      .all_frames()
      .json();
  command("annotate", Command::kAnnotate, "Show the source with each line's share in the margin")
      .files(recordings)
      .group(kOutput)
      .value("--top", "N", "Show the N costliest functions (10)", [&o](Text text) { o.top = parse_count(text, 1); })
      .filters()
      .sources()
      .all_frames();
  command("diff", Command::kDiff, "Show what changed between two recordings, beyond chance")
      .files("Two recordings: before and after")
      .group(kOutput)
      .value("--html", "FILE", "Also write the comparison as a web page", [&o](Text text) { o.output = text; })
      .filters()
      .sources()
      .all_frames()
      .json();
  command("export", Command::kExport, "Write a recording for another tool, or as a web page")
      .files(recordings)
      .group(kOutput)
      .choice("--format", report::export_formats(), "What to write",
              [&o](size_t index) { o.format = report::export_formats()[index]; })
      .output("Where to write it (standard output)")
      .filters()
      .sources();
  command("top", Command::kTop, "Show the table live").target().schedule().filters().capture();
  command("watch", Command::kWatch, "Keep the last minute in memory, and save it when something goes wrong")
      .target()
      .watch()
      .capture();
}

void check(const Options& o) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
  };
  require(!o.is_live() || !o.targets.empty() || !o.launch.empty() || o.core || o.workload, kNoTarget);
  require(!o.workload || (o.targets.empty() && o.launch.empty() && !o.core),
          "two targets. --port, --container, --unit and --cgroup take the place of a pid, a name, a command or a core");
  require(o.targets.empty() || o.launch.empty(), "two targets. Give a pid or a name, or else -- COMMAND");
  require(!o.core || (o.targets.empty() && o.launch.empty()),
          "two targets. With --core, name the program with --exe, or not at all");
  require(o.command != Command::kDiff || o.files.size() == 2,
          "diff needs two recordings: pausestack diff BEFORE AFTER");
  require(o.command != Command::kDiff || o.output != "-",
          "the comparison goes to standard output, so the page cannot. Give --html a file");
  require(o.command != Command::kExport || !o.format.empty(),
          "export needs --format: pprof, folded, speedscope, callgrind or html");
  require(!o.is_live() || o.output != "-",
          "the report goes to standard output, so the recording cannot. Give -o a file");
  require(!o.print || !o.json,
          "--print shows text, so it cannot go with --json. Use `samples --all --json` afterwards");
  require(!o.by_process || (!o.tree && o.around.empty()),
          "--by process is a view of its own, so it cannot go with --tree or --around");
  require(!o.stalls || (!o.tree && !o.by_process && o.around.empty() && !o.stall),
          "--stalls is a view of its own, so it cannot go with --tree, --around, --by process or --stall");
  const bool has_other_view = o.tree || o.by_process || o.stalls || !o.around.empty();
  require(o.by_value.empty() || !has_other_view,
          "--by-value is a view of its own, so it cannot go with --tree, --around, --by process or --stalls");
  require(!o.by_self || (!has_other_view && o.by_value.empty()),
          "--sort self orders the table of lines or functions, so it cannot go with another view");
  require(!o.timeout || !o.launch.empty(),
          "--timeout ends a command, so it needs one after --. To limit an attach, use -d");
  require(o.command != Command::kWatch || (o.output && !o.output->empty()),
          "watch needs a folder for its captures: -o DIR");
  require(o.command != Command::kWatch || o.launch.empty(),
          "watch starts no command. Start it first, and give its pid or name");
  require(!o.tree || o.around.empty(), "--tree and --around are two views. Choose one");
  require(!o.filter.from || !o.filter.to || *o.filter.from <= *o.filter.to, "--from is later than --to");
  require(!o.session.live.capture.use_libunwind ||
              (o.stop != sampler::StopMode::kNone && o.stop != sampler::StopMode::kAuto),
          "--unwinder libunwind walks stopped threads, so it cannot go with --stop none or --stop auto");
  const char* const servers = std::getenv("DEBUGINFOD_URLS");
  require(!o.session.recorder.debug.use_debuginfod || (servers != nullptr && *servers != '\0'),
          "--debuginfod needs a server. Set DEBUGINFOD_URLS to its address");
}

bool is_command(CLI::App& app, Text word) {
  return !app.get_subcommands([&](CLI::App* command) { return command->get_name() == word; }).empty();
}

std::string intended_command(CLI::App& app, Text word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
  return find_intended(word, names);
}

// For words that no flag has taken.
std::string advice_on_extras(CLI::App& app) {
  const CLI::App& command = *app.get_subcommands().front();
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  for (const std::string& word : command.remaining()) {
    if (const std::string flag = find_intended(word.substr(0, word.find('=')), flags); !flag.empty())
      return "Did you mean " + flag + "?";
  }
  return std::ranges::count(flags, "--stop") > 0 ? "To launch a program, put -- before it" : "";
}

}  // namespace

std::string help_command(const std::vector<std::string>& arguments) {
  Options unused;
  CLI::App app;
  define_commands(app, unused);
  return "pausestack " + (!arguments.empty() && is_command(app, arguments[0]) ? arguments[0] + " " : "") + "--help";
}

std::optional<Options> parse_options(const std::vector<std::string>& arguments) {
  Options options;
  CLI::App app(kIntroduction, "pausestack");
  app.set_version_flag("-V,--version", "pausestack " PAUSESTACK_VERSION);
  app.get_formatter()->column_width(34);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.group("Commands");
  define_commands(app, options);
  app.require_subcommand(1, 1);

  // CLI11 rewrites arguments even after "--", so it never sees those.
  const auto separator = std::ranges::find(arguments, "--");
  std::vector<std::string> own(arguments.begin(), separator);
  if (separator != arguments.end()) options.launch.assign(separator + 1, arguments.end());
  if (arguments.empty()) {
    std::cerr << app.help() << '\n';
    throw std::invalid_argument(kNoTarget);
  }
  const std::string first = own.empty() ? "" : own.front();
  const bool has_command = is_command(app, first);
  const std::string intended = has_command ? "" : intended_command(app, first);
  if (!has_command && first != "-h" && first != "--help" && first != "-V" && first != "--version")
    own.insert(own.begin(), "record");
  try {
    std::ranges::reverse(own);
    app.parse(own);
    const bool are_pids = std::ranges::all_of(options.targets, is_list_of_pids);
    if (options.targets.size() > 1 && !are_pids)
      throw CLI::ExtrasError(std::vector(options.targets.begin() + 1, options.targets.end()));
  } catch (const CLI::Success& request) {
    if (!app.get_subcommands().empty()) std::cout << examples_of(app.get_subcommands().front()->get_name());
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ExtrasError& error) {
    const std::string advice = intended.empty()
                                   ? advice_on_extras(app)
                                   : "'" + first + "' is none of pausestack's commands. Did you mean " + intended + "?";
    throw std::invalid_argument(error.what() + (advice.empty() ? "" : ". " + advice));
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }
  if (!intended.empty() && !sampler::is_any_process_named(first))
    throw std::invalid_argument("no process or command is named '" + first + "'. Did you mean " + intended + "?");
  if (!options.is_live()) {
    options.files.insert(options.files.end(), options.launch.begin(), options.launch.end());
    options.launch.clear();
  }
  if (!options.listed) check(options);
  const bool needs_stops = options.session.live.capture.use_libunwind;
  options.session.live.stop =
      options.stop.value_or(needs_stops ? sampler::StopMode::kRunning : sampler::StopMode::kAuto);
  // The other modes can harm a process, so they are used only on those that were named.
  const bool is_gentle =
      options.session.live.stop == sampler::StopMode::kAuto || options.session.live.stop == sampler::StopMode::kNone;
  options.session.live.plan.looks_further = is_gentle && options.children != false;
  options.session.recorder.with_arguments = options.session.live.capture.with_arguments;
  options.session.live.capture.native_only = options.session.recorder.native_only;
  return options;
}

}  // namespace pausestack::cli
