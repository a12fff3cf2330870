// headrace-sql: runs DuckDB for headrace, in a process of its own so that its memory can be bounded.
#include <arrow-adbc/adbc.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <mutex>
#include <thread>

#include "base/archive.h"
#include "runtime/os/process.h"
#include "runtime/os/sockets.h"
#include "sql/protocol.h"

namespace headrace::sql {
namespace {

/// The process ends as soon as it is seen to be larger than this. DuckDB's own limit covers only a part of what it
/// allocates.
std::atomic<uint64_t> memory_limit = UINT64_MAX;
const ResidentMemory kResidentMemory;

/// Safe in a signal handler.
void end_if_over_limit() {
  if (kResidentMemory.bytes() > memory_limit) _exit(kOverLimitStatus);
}

/// Checks the memory limit, and ends the process when its parent is gone.
class Watchdog {
 public:
  Watchdog() {
    // A busy machine may hold up the watching thread while DuckDB's threads run on, so those check the limit too.
    call_at_each_cpu_tick(end_if_over_limit);
    try {
      std::thread([this] { watch(); }).detach();
    } catch (const std::system_error&) {
      _exit(kNoThreadStatus);
    }
  }

  void set(const std::string& request) {
    const std::scoped_lock lock(mutex_);
    memory_limit = std::stoull(request);
    folder_ = request.substr(request.find(' ') + 1);
  }

  [[noreturn]] void end_with_parent() {
    const std::scoped_lock lock(mutex_);
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
    _exit(0);
  }

 private:
  void watch() {
    while (!has_hung_up(kSocketDescriptor, 2)) end_if_over_limit();
    end_with_parent();
  }

  std::mutex mutex_;
  std::string folder_;
};

void reply(Message message, ByteView bytes = {}) {
  const Header header{message, bytes.size()};
  for (ByteView rest : {ByteView(std::as_bytes(std::span(&header, 1))), bytes}) {
    while (!rest.empty()) {
      const ssize_t count = ::send(kSocketDescriptor, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (count < 0 && errno != EINTR) return;  // The watchdog sees that too.
      rest = rest.subspan(std::max<ssize_t>(count, 0));
    }
  }
}

bool receive(void* into, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = ::read(kSocketDescriptor, static_cast<char*>(into) + done, size - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

/// A struct of Arrow's C interface, released when it goes.
template <class Struct>
struct Owned : Struct {
  Owned() : Struct{} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

void call(auto function, auto... arguments) {
  Owned<AdbcError> error;
  if (function(arguments..., &error) != ADBC_STATUS_OK)
    throw std::runtime_error(error.message != nullptr ? error.message : "DuckDB gave no reason");
}

std::string cell_at(const ArrowArray& column, std::string_view format, int64_t row) {
  const int64_t at = column.offset + row;
  const auto* valid = static_cast<const uint8_t*>(column.buffers[0]);
  if (valid != nullptr && (valid[at / 8] >> (at % 8) & 1) == 0) return "";
  if (format == "l") return " " + std::to_string(static_cast<const int64_t*>(column.buffers[1])[at]);
  if (format != "u") return "";
  const auto* offsets = static_cast<const int32_t*>(column.buffers[1]);
  return " " + std::string(static_cast<const char*>(column.buffers[2]) + offsets[at], offsets[at + 1] - offsets[at]);
}

void send_result(ArrowArrayStream& stream) {
  const auto check = [&](int status) {
    const char* message = status == 0 ? nullptr : stream.get_last_error(&stream);
    if (status != 0) throw std::runtime_error(message != nullptr ? message : "DuckDB gave no reason");
  };
  Owned<ArrowSchema> schema;
  check(stream.get_schema(&stream, &schema));
  while (true) {
    Owned<ArrowArray> batch;
    check(stream.get_next(&stream, &batch));
    if (batch.release == nullptr) return;
    if (schema.n_children == 1 && std::string_view(schema.children[0]->format) == "C") {
      const ArrowArray& column = *batch.children[0];
      reply(Message::kBytes, ByteView(static_cast<const std::byte*>(column.buffers[1]) + column.offset, batch.length));
      continue;
    }
    std::vector<std::vector<std::string>> rows(batch.length);
    for (int64_t row = 0; row < batch.length; ++row) {
      for (int64_t c = 0; c < schema.n_children; ++c)
        rows[row].push_back(cell_at(*batch.children[c], schema.children[c]->format, row));
    }
    reply(Message::kRows, serialise(rows));
  }
}

class Session {
 public:
  Session() {
    call(AdbcDatabaseNew, &database_);
    for (const auto& [name, value] : {std::pair("driver", "libduckdb.so"),
                                      {"entrypoint", "duckdb_adbc_init"},
                                      {"autoinstall_known_extensions", "false"},
                                      {"autoload_known_extensions", "false"},
                                      {"threads", "1"}})
      call(AdbcDatabaseSetOption, &database_, name, value);
    call(AdbcDatabaseInit, &database_);
    call(AdbcConnectionNew, &connection_);
    call(AdbcConnectionInit, &connection_, &database_);
  }

  void execute(const std::string& text, bool runs) {
    AdbcStatement storage{};
    call(AdbcStatementNew, &connection_, &storage);
    const auto release = [](AdbcStatement* statement) { AdbcStatementRelease(statement, nullptr); };
    const std::unique_ptr<AdbcStatement, decltype(release)> statement(&storage);
    call(AdbcStatementSetSqlQuery, statement.get(), text.c_str());
    if (!runs) return;
    Owned<ArrowArrayStream> stream;
    call(AdbcStatementExecuteQuery, statement.get(), &stream, nullptr);
    send_result(stream);
  }

 private:
  AdbcDatabase database_{};
  AdbcConnection connection_{};
};

[[noreturn]] void serve() {
  Watchdog watchdog;
  std::unique_ptr<Session> session;
  for (Header header; receive(&header, sizeof(header));) {
    std::string text(header.size, '\0');
    if (!receive(text.data(), text.size())) break;
    try {
      if (!session) session = std::make_unique<Session>();
      if (header.message == Message::kLimit) {
        watchdog.set(text);
      } else {
        session->execute(text, header.message == Message::kRun);
      }
      reply(Message::kDone);
    } catch (const std::exception& error) {
      reply(Message::kFailed, std::as_bytes(std::span(std::string_view(error.what()))));
    }
  }
  watchdog.end_with_parent();
}

}  // namespace
}  // namespace headrace::sql

int main() {
  if (::fcntl(headrace::sql::kSocketDescriptor, F_GETFD) < 0) {
    std::fputs("headrace starts this program itself. To run a query, use `headrace sql`.\n", stderr);
    return 2;
  }
  std::signal(SIGINT, SIG_IGN);  // A terminal sends it to the parent too, which decides.
  std::signal(SIGXFSZ, SIG_IGN);
  headrace::sql::serve();
}
