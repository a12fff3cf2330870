// The protocol between headrace and the process that runs DuckDB. A message is a Header and a payload, on a socket.
#pragma once

#include <cstdint>

namespace headrace::sql {

inline constexpr int kSocketDescriptor = 3;
/// The worker exits with this status when it is about to exceed its memory limit.
inline constexpr int kOverLimitStatus = 90;
/// The worker exits with this status if it cannot start the thread that watches its memory.
inline constexpr int kNoThreadStatus = 91;

enum class Message : uint64_t {
  // Each request is answered by any number of kRows or kBytes, and then kDone or kFailed.
  kLimit,    ///< The limit on resident bytes in decimal, a space, and the folder to remove if the parent dies.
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
