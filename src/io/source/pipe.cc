#include "io/source/pipe.h"

#include <poll.h>
#include <unistd.h>

#include "base/text.h"

namespace headrace {

std::shared_ptr<File> spool_pipe(const Context& context, int descriptor, const std::string& name) {
  const Profiler::Phase phase(context.profiler(), "read");
  const InStage stage("read", InStage::Kind::kBlocking);
  std::string failure = "there is no folder for it";
  for (const Path& folder : context.scratch_folders()) {
    uint64_t size = 0;
    try {
      auto file = std::make_shared<File>(File::temporary(folder));
      Bytes buffer(kMiB);
      while (true) {
        context.check_cancelled();
        pollfd waiting{descriptor, POLLIN, 0};
        if (::poll(&waiting, 1, 100) <= 0) continue;
        const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
        if (count == 0) return file;
        if (count < 0 && errno != EINTR && errno != EAGAIN) throw FileError(errno, name);
        const ByteView piece(buffer.data(), std::max<ssize_t>(count, 0));
        file->write(std::exchange(size, size + piece.size()), piece);
      }
    } catch (const FileError& error) {
      failure = error.what();
      if (size > 0) break;
    }
  }
  throw Error(ErrorKind::kResources, "no_scratch_space",
              formatted("cannot keep a copy of {}: {}", name, printable(failure)),
              "Point [--cache-dir] or TMPDIR at a disk with room for it, or pass a file."_msg);
}

}  // namespace headrace
