// How headrace talks to the process that runs DuckDB: messages of a Header and its bytes, over a socket.
#pragma once

#include <cstdint>

namespace headrace::sql {

inline constexpr int kSocketDescriptor = 3;
/// The worker exits with this when it is about to pass its limit.
inline constexpr int kOverLimitStatus = 90;
/// It exits with this if it cannot start the thread that watches its size.
inline constexpr int kNoThreadStatus = 91;

enum class Message : uint64_t {
  // Each request is answered by any number of kRows or kBytes, and then kDone or kFailed.
  kLimit,    ///< The most resident bytes in decimal, a space, and the folder to remove if the parent dies.
  kPrepare,  ///< SQL to bind without running.
  kRun,      ///< SQL whose columns are all VARCHAR or BIGINT, or one of UTINYINT.
  kRows,     ///< A serialised list of rows. A cell is empty for null, and otherwise a space and its text.
  kBytes,    ///< The cells of a UTINYINT column.
  kDone,
  kFailed,  ///< DuckDB's message.
};

struct Header {
  Message message = Message::kDone;
  uint64_t size = 0;
};

}  // namespace headrace::sql
