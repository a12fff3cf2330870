#include "console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>

#include "report/report.h"

namespace headrace {
namespace {

std::atomic<bool> cancelled = false;  // A signal handler can reach nothing else.

/// A job stops at its next check, and cleans up. If it is stuck in a system call, the alarm ends the process, which is
/// just as safe for the cache and for earlier outputs.
void on_signal(int signal) {
  if (signal == SIGALRM) _exit(static_cast<int>(ErrorKind::kInterrupted));
  if (!cancelled.exchange(true)) alarm(3);
}

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

Console::Console(bool quiet) : is_terminal_(isatty(STDERR_FILENO) != 0), last_line_(now()) {
  for (const int signal : {SIGINT, SIGTERM, SIGALRM}) std::signal(signal, on_signal);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails as a full disk does.
  observer_.cancel = &cancelled;
  observer_.on_warning = [this](const Warning& warning) {
    erase_bar();
    std::fprintf(stderr, "warning: %s\n", warning.message.c_str());
  };
  if (!quiet) observer_.on_progress = [this](const Progress& progress) { show(progress); };
}

void Console::show(const Progress& progress) {
  constexpr double kSecondsBetweenLogLines = 10;
  if (is_terminal_) {
    winsize size{};
    const size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
    std::fprintf(stderr, "\r%s\x1b[K", to_text(progress, width >= 80 ? 24 : 0).substr(0, width - 1).c_str());
    bar_shown_ = true;
  } else if (now() - last_line_ >= kSecondsBetweenLogLines) {
    std::fprintf(stderr, "%s\n", to_text(progress, 0).c_str());
    last_line_ = now();
  }
}

void Console::erase_bar() {
  if (bar_shown_) std::fputs("\r\x1b[K", stderr);
  bar_shown_ = false;
}

}  // namespace headrace
