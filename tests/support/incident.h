#pragma once

// Sampling an incident, and reading its first screen.
#include "tests/support/product.h"

namespace pausestack::test {

/// The text with each run of white space made one space, so that it does not matter where lines were wrapped.
std::string unwrapped(const std::string& text);

/// The first 24 lines.
std::string first_screen(const std::string& text);

/// One recording, as text and as JSON.
class Screen {
 public:
  /// Records with those arguments, for a second unless they say otherwise.
  explicit Screen(Arguments arguments, const Setup& setup = {});

  [[nodiscard]] const Json& json() const { return json_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Json& first() const { return json_["findings"].at(0); }
  [[nodiscard]] std::vector<std::string> kinds() const;

  /// That the first finding is of that kind, has those words in its text, and leads the text view.
  void expect_cause(const std::string& kind, const Arguments& words) const;
  /// That there is one finding, of that kind.
  void expect_only(const std::string& kind) const;
  /// That it is idle, and that nothing on the screen would alarm anyone or promise a gain.
  void expect_idle() const;

 private:
  std::string text_;
  Json json_;
};

/// The kind of a dump's first finding.
std::string dump_kind(pid_t pid);

/// The port that a target from incidents.cpp has printed.
std::string port_of(const Child& server);
/// Throws unless so many TCP connections to a port come to be established.
void wait_for_connections(const std::string& port, size_t count);

/// "incidents.cpp:12", for a marked line.
std::string incident_line(const std::string& name);

}  // namespace pausestack::test
