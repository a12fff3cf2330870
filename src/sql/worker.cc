#include "sql/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/text.h"
#include "runtime/os/machine.h"
#include "runtime/os/own_files.h"
#include "runtime/os/sockets.h"

namespace headrace::sql {
namespace {

int wait_for(int process) {
  int status = 0;
  while (::waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

Worker::Worker(Context& context) : context_(context) {
  std::string program = find_program("headrace-sql");
  const std::optional<std::array<int, 2>> sockets = connected_sockets();
  if (!sockets) throw FileError(errno, program);
  const auto [own_end, workers_end] = *sockets;
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, workers_end, kSocketDescriptor);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  const std::array<char*, 2> arguments{program.data(), nullptr};
  const int failure = ::posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(workers_end);
  socket_ = own_end;
  if (failure == 0) {
    context_.profiler().watch_child(process_);
    return;
  }
  ::close(socket_);
  if (failure == EAGAIN) throw std::system_error(failure, std::generic_category());
  throw Error(ErrorKind::kInternal, "no_sql_worker",
              formatted("cannot start {}: {}", printable(program), std::generic_category().message(failure)),
              "SQL needs that program beside headrace. Install both, or run make.");
}

Worker::~Worker() {
  context_.profiler().watch_child(0);
  if (process_ != 0) {
    context_.note_child_peak(peak_resident_bytes(process_));
    ::kill(process_, SIGKILL);
    wait_for(process_);
  }
  ::close(socket_);
}

void Worker::request(Message message, const std::string& text, const Receiver& receive) {
  const InStage stage("sql");
  ArchiveWriter writer;
  writer(message, text);
  const Bytes request = writer.take();
  for (ByteView rest = request; !rest.empty();) {
    const ssize_t count = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) explain_death();
    rest = rest.subspan(std::max<ssize_t>(count, 0));
  }
  for (Bytes bytes;;) {
    Header header;
    read(std::as_writable_bytes(std::span(&header, 1)));
    bytes.resize(header.size);
    read(bytes);
    if (header.message == Message::kDone) return;
    if (header.message == Message::kFailed)
      throw QueryFailure(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
    if (receive) receive(bytes);
  }
}

void Worker::read(std::span<std::byte> into) {
  while (!into.empty()) {
    context_.advance(0, 0);
    measure_spill();
    if (pollfd waiting{socket_, POLLIN, 0}; ::poll(&waiting, 1, 50) <= 0) continue;
    const ssize_t count = ::read(socket_, into.data(), into.size());
    if (count == 0 || (count < 0 && errno != EINTR)) explain_death();
    into = into.subspan(std::max<ssize_t>(count, 0));
  }
}

void Worker::measure_spill() {
  if (spill_folder_.empty() || since_measured_.seconds() < 0.1) return;
  since_measured_ = {};
  uint64_t bytes = 0;
  std::error_code failure;
  for (std::filesystem::directory_iterator file(spill_folder_, failure), end; !failure && file != end;
       file.increment(failure))
    bytes += stamp_of(file->path()).value_or(FileStamp()).size;
  context_.profiler().raise("spilled_bytes", static_cast<double>(bytes));
}

void Worker::explain_death() {
  const int status = wait_for(std::exchange(process_, 0));
  context_.check_cancelled();
  if (WIFEXITED(status) && WEXITSTATUS(status) == kOverLimitStatus) throw OverLimit();
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNoThreadStatus)
    throw std::system_error(EAGAIN, std::generic_category());
  if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM)) {
    throw Error(
        ErrorKind::kResources, "sql_killed", "the process that ran the query was killed",
        "If the machine ran out of memory, pass a [--memory] that it has free. Then run again: what was finished "
        "is cached."_msg);
  }
  throw Error(ErrorKind::kInternal, "sql_crashed",
              formatted("the process that ran the query ended with {} {}", WIFSIGNALED(status) ? "signal" : "status",
                        WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)),
              "This is a bug in headrace or DuckDB. Please report it, with the query.");
}

}  // namespace headrace::sql
