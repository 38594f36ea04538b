#include <fmt/format.h>

#include <csignal>

#include "tests/support/product.h"

namespace pausestack::test {
namespace {

// A tmux server of our own, with a shell in it.
class Tmux {
 public:
  Tmux()
      : server_(
            std::stoi(control("-f /dev/null new-session -dP -F '#{pid}' -x 110 -y 24 'PS1=$ HISTFILE= bash --norc'"))) {
  }
  Tmux(const Tmux&) = delete;
  Tmux& operator=(const Tmux&) = delete;
  ~Tmux() { kill(server_, SIGTERM); }

  static std::string control(const std::string& command) { return shell("tmux -S tmux.sock " + command); }
  static std::string screen() { return control("capture-pane -p"); }

  static testing::AssertionResult shows(const std::string& keys, const std::string& text) {
    if (!keys.empty()) control("send-keys " + keys);
    if (eventually([&] { return screen().find(text) != std::string::npos; })) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "no '" << text << "' in\n" << screen();
  }

 private:
  pid_t server_;
};

TEST(Top, KeysResizeAndRestore) {
  const Target target({"shares", "lock"});
  const Tmux tmux;
  const std::string start = fmt::format("'{} top {}' Enter", product_path(), target.id());
  ASSERT_TRUE(Tmux::shows("'stty -g > before; echo kept$?' Enter", "kept0"));
  ASSERT_TRUE(Tmux::shows(start, "mutex.lock();"));
  EXPECT_TRUE(Tmux::shows("s", "lines by running"));
  EXPECT_TRUE(Tmux::shows("f", "functions by running"));
  EXPECT_TRUE(Tmux::shows("g", "locks::{lambda}"));
  EXPECT_TRUE(Tmux::shows("Down Enter", "(holder)"));
  EXPECT_TRUE(Tmux::shows("Escape", "functions by running"));
  ASSERT_TRUE(Tmux::shows("Space", "[frozen]"));
  const std::string frozen = Tmux::screen();
  EXPECT_TRUE(Tmux::shows("w", "Saved pausestack.jsonl"));
  EXPECT_EQ(Tmux::screen().substr(0, 200), frozen.substr(0, 200));
  EXPECT_EQ(pausestack({"report"}).err, "");

  Tmux::control("send-keys Escape \\; resize-window -x 70 -y 12");
  EXPECT_TRUE(eventually([] { return Tmux::control("capture-pane -p -S 11").starts_with("q quit"); }))
      << Tmux::screen();
  Tmux::control("resize-window -x 110 -y 24");
  EXPECT_TRUE(Tmux::shows("C-z", "Stopped"));
  EXPECT_TRUE(Tmux::shows("fg Enter", "[frozen]"));
  EXPECT_TRUE(Tmux::shows("q", "kept0"));
  EXPECT_TRUE(Tmux::shows("'stty -g | cmp - before; echo same$?' Enter", "same0"));

  ASSERT_TRUE(Tmux::shows(start, "q quit"));
  shell("kill -TERM $(pgrep -P $(tmux -S tmux.sock display -p '#{pane_pid}'))");
  ASSERT_TRUE(Tmux::shows("", "same0"));
  EXPECT_TRUE(Tmux::shows("'stty -g | cmp - before; echo again$?' Enter", "again0"));
}

TEST(Top, ProgressAndColourOnlyOnATerminal) {
  const Target target({"hazards", "busy"});
  const Tmux tmux;
  ASSERT_TRUE(Tmux::shows(fmt::format("'{} -d 1h {}' Enter", product_path(), target.id()), "Ctrl-C reports now"));
  ASSERT_TRUE(Tmux::shows("C-c", "saved pausestack.jsonl"));
  const std::string report = fmt::format("script -qc '{} report' /dev/null", product_path());
  EXPECT_THAT(shell("TERM=xterm " + report), HasSubstr("\x1b[1m"));
  EXPECT_THAT(shell("TERM=xterm NO_COLOR=1 " + report), Not(HasSubstr("\x1b")));
  EXPECT_THAT(pausestack({"top", target.id()}).err, HasSubstr("needs a terminal"));
}

}  // namespace
}  // namespace pausestack::test
