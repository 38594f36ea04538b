#include "report/views/findings_view.h"

#include <fmt/ranges.h>

#include <sstream>

#include "report/findings/ranking.h"
#include "report/views/caveats_view.h"
#include "report/views/core_view.h"
#include "report/views/liveness_view.h"
#include "report/wording/frame_text.h"
#include "report/wording/statement.h"

namespace pausestack::report {
namespace {

constexpr size_t kLeadingLines = 5;  // And one each for the first finding's cure and source line.

// The text of the user's innermost line that the finding names. Empty if that is unknown, or shown below anyway.
std::string named_line(const Evidence& evidence, const Finding& finding, const Statement& statement) {
  constexpr size_t kMostFrames = 4;
  if (finding.stack == kNone || finding.kind == FindingKind::kIdle || finding.kind == FindingKind::kDeadlock) return {};
  for (const Id id : evidence.places.own_frames(finding.stack, kMostFrames)) {
    const Frame& frame = evidence.recording.frames[id];
    const std::string place = frame.line != 0 ? location_text(evidence.places, id) : "";
    if (place.empty() || evidence.places.is_library(id) || statement.text.find(place) == std::string::npos) continue;
    const std::string text = trimmed(std::string(evidence.recording.source_text(frame)));
    return text.empty() || evidence.recording.has_doubtful_source(frame) ? "" : place + "  " + printable(text);
  }
  return {};
}

// A command is never broken over two lines, so that it can be copied.
std::vector<std::string> lines_of(const Statement& finding, bool is_first, const std::string& source,
                                  const Look& look) {
  std::ostringstream text;
  print_wrapped(text, look, "  " + finding.text, 4);
  if (is_first && !finding.cure.empty()) print_wrapped(text, look, "    Cure: " + finding.cure, 6);
  std::vector<std::string> lines = split_lines(text.str());
  const bool shows_source = !source.empty() && lines.size() < kLeadingLines - 1;
  if (shows_source) lines.push_back("    " + clip(source, look.room(4)));
  if (finding.next.empty()) return lines;
  const bool adds_sudo = look.needs_sudo && finding.next.starts_with("pausestack ");
  const std::string next = (adds_sudo ? "Next: sudo " : "Next: ") + finding.next;
  if (!shows_source && lines.back().size() + 2 + next.size() <= look.width) {
    lines.back() += "  " + look.faint(next);
  } else if (is_first) {
    lines.push_back("    " + look.faint(next));
  }
  return lines;
}

}  // namespace

FindingLines lay_out_findings(const Diagnosis& diagnosis, const Look& look) {
  FindingLines layout;
  size_t room = kLeadingLines;
  for (const Finding& finding : diagnosis.findings()) {
    const Statement statement = state_finding(diagnosis, finding, look.saved_as);
    const std::string source = layout.leading.empty() ? named_line(diagnosis.basis(), finding, statement) : "";
    const std::vector<std::string> lines = lines_of(statement, layout.leading.empty(), source, look);
    if (!source.empty()) ++room;
    if (layout.leading.empty() && !statement.cure.empty()) ++room;
    const bool leads = layout.leading.empty() || (layout.rest.empty() && layout.leading.size() + lines.size() <= room);
    std::vector<std::string>& part = leads ? layout.leading : layout.rest;
    part.insert(part.end(), lines.begin(), lines.end());
  }
  return layout;
}

void print_opening(std::ostream& out, const Diagnosis& diagnosis, const Look& look) {
  print(out, "{}\n", look.strong(headline(diagnosis)));
  const Evidence& shown = diagnosis.shown();
  print_core_details(out, diagnosis, look);
  // The headline has said all of a crash.
  if (!diagnosis.findings().empty() && !diagnosis.has(FindingKind::kCrash))
    print(out, "\n{}\n", fmt::join(lay_out_findings(diagnosis, look).leading, "\n"));
  for (const std::string& caveat : leading_caveats(shown.profile)) print_wrapped(out, look, "  " + caveat, 4);
  print_grounds(out, diagnosis, look);
}

void print_grounds(std::ostream& out, const Diagnosis& diagnosis, const Look& look) {
  const Evidence& shown = diagnosis.shown();
  const bool is_explained =
      diagnosis.has(FindingKind::kIdle) || std::ranges::any_of(diagnosis.findings(), [&](const Finding& finding) {
        return is_halt(diagnosis.basis(), finding);
      });
  if (!is_explained) print_suspicion(out, shown.liveness);
  print_cycles_and_spins(out, shown.profile, shown.liveness, look);
}

void print_other_findings(std::ostream& out, const Diagnosis& diagnosis, const Look& look) {
  const std::vector<std::string> lines = lay_out_findings(diagnosis, look).rest;
  if (!lines.empty()) print(out, "\nAlso found:\n{}\n", fmt::join(lines, "\n"));
}

}  // namespace pausestack::report
