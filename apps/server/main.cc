// The process that `headrace serve` becomes, so that no other command loads protobuf, and this one no Arrow. Its first
// argument is a descriptor that holds the parsed options, and any others are only for `ps` to show.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>

#include "base/text.h"
#include "report/report.h"
#include "runtime/os/file.h"
#include "runtime/os/process.h"
#include "serve/serve.h"

namespace {

std::terminate_handler usual_terminate = nullptr;

/// A request for which the machine has no memory is refused. If it has none for the server's own bookkeeping, on any
/// thread, the server ends with a message and not with an abort.
void exit_if_out_of_memory() {
  try {
    if (const std::exception_ptr failure = std::current_exception()) std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    std::fputs("error: the machine has too little memory for the server\n  Raise `ulimit -v`, or lower --memory.\n",
               stderr);
    ::_exit(static_cast<int>(headrace::ErrorKind::kResources));
  } catch (...) {
    usual_terminate();
  }
  usual_terminate();
}

}  // namespace

int main(int argc, char** argv) {
  using namespace headrace;  // NOLINT(google-build-using-namespace)
  // Large buffers go back to the kernel as soon as they are freed, where the budget can have them again.
  map_blocks_from(256 * kKiB);
  std::signal(SIGPIPE, SIG_IGN);
  usual_terminate = std::set_terminate(exit_if_out_of_memory);
  ServeOptions options;
  bool json = false;
  bool quiet = false;
  try {
    const int descriptor = std::stoi(argc > 1 ? argv[1] : "");
    ArchiveReader(File::open(path_of_descriptor(descriptor)).read_all())(options, json, quiet);
  } catch (const std::exception&) {
    std::fputs("error: this program is for `headrace serve` to start\n", stderr);
    return static_cast<int>(ErrorKind::kUsage);
  }
  try {
    return serve::run_server(options, json, quiet);
  } catch (const std::bad_alloc&) {
    std::terminate();
  } catch (const std::exception& failure) {
    const auto* known = dynamic_cast<const Error*>(&failure);
    const Error error = known != nullptr ? *known : Error(ErrorKind::kInternal, "internal", failure.what());
    std::fprintf(stderr, "error: %s\n", error.what());
    if (json) std::fputs(to_json(error).c_str(), stdout);
    return static_cast<int>(error.kind());
  }
}
