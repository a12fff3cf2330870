#include "runtime/os/standard_streams.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

Error unwritten_output() {
  return {ErrorKind::kResources, "write_failed", formatted("cannot write to standard output: {}", std::strerror(errno)),
          "Send it to a file on a disk that has room. Any files that the command wrote are complete."};
}

}  // namespace

void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) std::ignore = ::open("/dev/null", O_RDONLY);
  }
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw unwritten_output();
}

void finish_standard_output() {
  flush_standard_output();
  if (::close(::dup(STDOUT_FILENO)) != 0) throw unwritten_output();
}

}  // namespace headrace
