#include "runtime/errors.h"

#include "base/text.h"
#include "runtime/os/file.h"

namespace headrace {

Error bad_option(const std::string& message, const std::string& remedy) {
  return {ErrorKind::kUsage, "bad_option", message, remedy};
}

Error internal_fault(const std::exception& error) {
  return {ErrorKind::kInternal, "internal", "internal fault: " + printable(error.what()),
          "This is a bug in headrace. Please report it, with the command that you ran."};
}

void rethrow_explained() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::kResources, "out_of_memory", "ran out of memory",
                "If the machine has less free than [--memory] allows, lower it. Otherwise raise it."_msg);
  } catch (const Corrupt& error) {
    throw Error(ErrorKind::kResources, "unreliable_disk",
                formatted("what was written to the cache or to scratch space keeps reading back wrong: {}",
                          printable(error.what())),
                "Check that disk, or pass another [--cache-dir]."_msg);
  } catch (const FileError& error) {
    throw Error(ErrorKind::kResources, "disk_error", printable(error.what()),
                "Check that disk, or pass another [--cache-dir]."_msg);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) throw;
    throw Error(ErrorKind::kResources, "no_threads", "cannot start a thread that the job needs",
                "Raise the limit on processes (ulimit -u, or the container's) or on address space (ulimit -v).");
  }
}

}  // namespace headrace
