#include "runtime/os/crash_note.h"

#include <unistd.h>

#include <csignal>
#include <string_view>
#include <tuple>
#include <utility>

namespace headrace {
namespace {

thread_local const std::string* file_being_read = nullptr;

void write_to_standard_error(std::string_view text) { std::ignore = ::write(STDERR_FILENO, text.data(), text.size()); }

void on_crash(int signal) {
  if (file_being_read != nullptr) {
    write_to_standard_error("error: the reader crashed on ");
    for (const char& letter : *file_being_read)
      write_to_standard_error(static_cast<unsigned char>(letter) < ' ' ? "?" : std::string_view(&letter, 1));
    write_to_standard_error(
        ", which is probably damaged\n  Copy or write it again. If other programs can read it, please report this.\n");
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

CrashNote::CrashNote(const std::string& file_name) : outer_(std::exchange(file_being_read, &file_name)) {}

CrashNote::~CrashNote() { file_being_read = outer_; }

void print_crash_notes() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE}) {
    // A handler that a sanitizer or a debugging tool has installed gives more detail, so it is left in place.
    struct sigaction earlier{};
    if (::sigaction(signal, nullptr, &earlier) == 0 && earlier.sa_handler == SIG_DFL) std::signal(signal, on_crash);
  }
}

}  // namespace headrace
