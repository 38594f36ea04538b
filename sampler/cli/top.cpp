#include "sampler/cli/top.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <map>

#include "report/views/live_view.h"

#define NCURSES_NOMACROS
#include <curses.h>

// From <term.h>, which also defines hundreds of lower-case macros.
extern "C" int setupterm(const char* name, int fd, int* error);

namespace pausestack::cli {
namespace {

using Action = report::LiveView::Action;

constexpr const char* kKeys =
    "q quit  s sort  f lines/functions  g group  a libraries  Enter sample  Space freeze  w save";
constexpr int kEscape = 27;

// Owns the terminal, and gives it back as it was however we leave.
class TopScreen final : public sampler::SessionView {
 public:
  TopScreen(sampler::Session& session, const report::Filter& filter, std::optional<std::string> path)
      : session_(session), view_(filter), path_(std::move(path)) {
    static_cast<void>(std::setlocale(LC_CTYPE, ""));
    // The session suspends us, between pauses. If ncurses found the default action it would take Ctrl-Z over, and
    // discard one that arrives while it draws.
    static_cast<void>(std::signal(SIGTSTP, SIG_IGN));
    initscr();
    static_cast<void>(std::signal(SIGTSTP, SIG_DFL));
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(25);
    curs_set(0);
  }
  TopScreen(const TopScreen&) = delete;
  TopScreen& operator=(const TopScreen&) = delete;
  ~TopScreen() override { endwin(); }

  [[nodiscard]] int input() const override { return STDIN_FILENO; }

  bool refresh() override {
    for (int key = getch(); key != ERR; key = getch()) press(key);
    if (is_stale_ || rate_limit_.allows()) rate_limit_.run([this] { draw(); });
    // A terminal that has been closed reads as ready for ever.
    return !has_quit_ && isatty(STDIN_FILENO) != 0;
  }

  void resize() override {
    if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) resizeterm(size.ws_row, size.ws_col);
    clearok(stdscr, true);
    is_stale_ = true;
  }

  void set_visible(bool is_visible) override {
    if (is_visible) return resize();
    endwin();
  }

  void say(std::string message) {
    message_ = std::move(message);
    is_stale_ = true;
  }

 private:
  void press(int key) {
    static const std::map<int, Action> kActions = {
        {KEY_UP, Action::kUp},     {'k', Action::kUp},      {KEY_DOWN, Action::kDown}, {'j', Action::kDown},
        {'s', Action::kSort},      {'f', Action::kGrain},   {'g', Action::kGroup},     {'\t', Action::kGroup},
        {'a', Action::kLibraries}, {'\n', Action::kSample}, {kEscape, Action::kBack},  {' ', Action::kFreeze}};
    if (key == KEY_RESIZE) return;
    say("");
    has_quit_ |= key == 'q';
    if (key == 'w') save();
    if (const auto action = kActions.find(key); action != kActions.end()) view_.act(action->second);
  }

  void save() {
    try {
      sampler::RecordingFile file(path_);
      const std::string text = session_.window_text(SIZE_MAX, "");
      if (text.empty()) return say("No pause to save yet");
      file.begin();
      file.write(text);
      file.keep();
      say(file.problem().value_or("Saved " + file.path()));
    } catch (const std::runtime_error& error) {
      say(error.what());
    }
  }

  void draw() {
    const auto width = static_cast<size_t>(std::max(COLS, 1));
    const auto height = static_cast<size_t>(std::max(LINES, 2) - 1);
    is_stale_ = !session_.with_recording([&](const report::Recording& recording, sampler::Duration start) {
      page_ = view_.render(recording, start, width, height);
    });
    const auto put = [&](size_t row, const std::string& text, attr_t look) {
      attrset(look);
      mvaddstr(static_cast<int>(row), 0, fmt::format("{:<{}.{}}", text, width, width).c_str());
    };
    erase();
    for (size_t row = 0; row < std::min(height, page_.lines.size()); ++row) {
      put(row, page_.lines[row], row == page_.cursor ? A_REVERSE : row == 0 ? A_BOLD : A_NORMAL);
    }
    put(height, message_.empty() ? kKeys : report::printable(message_), A_REVERSE);
    wrefresh(stdscr);
  }

  sampler::Session& session_;
  report::LiveView view_;
  std::optional<std::string> path_;
  report::LiveView::Page page_{{"Reading symbols."}};
  sampler::RateLimit rate_limit_{std::chrono::milliseconds(400)};
  std::string message_;
  bool is_stale_ = true;
  bool has_quit_ = false;
};

}  // namespace

void check_terminal_for_top() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
    throw std::runtime_error("top needs a terminal. Use `pausestack record` in scripts and pipes");
  if (int error = 0; setupterm(nullptr, STDOUT_FILENO, &error) != OK)
    throw std::runtime_error(
        "this kind of terminal is not known here. Try TERM=xterm, point TERMINFO at a copy of another machine's "
        "terminfo folder, or use `pausestack record`");
}

void run_top(sampler::Session& session, const report::Filter& filter, const std::optional<std::string>& path) {
  TopScreen screen(session, filter, path);
  session.run(screen);
  screen.say("Sampling is over.  q quit  w save");
  session.linger(screen);
}

}  // namespace pausestack::cli
