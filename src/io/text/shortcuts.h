// Lets one reader pass over most of a large text file without looking at it, since other threads have done so.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "io/text/record_cutter.h"
#include "runtime/context.h"

namespace headrace {

/// Each thread takes a segment of the file, guesses that a record starts at its first line, and counts the records from
/// there. A guess is wrong if that line is inside a quoted cell. So the reader takes a shortcut only from a position
/// that it has itself reached as the start of a record, and the result is that of reading everything in order.
class Shortcuts {
 public:
  /// Returns whether the reader has to see a record. Several threads call it at once.
  using Matters = std::function<bool(std::string_view record)>;

  /// Whether a file is so large that it is worth all threads.
  [[nodiscard]] static bool suits(const Source& source);

  /// It finds none if the file is small or cannot be read at any offset, or if the threads are busy.
  Shortcuts(Context& context, const SourceFile& file, const Dialect& dialect, Matters matters = {});

  /// Moves `cutter` past at most `max_records` records that do not matter, and returns their number.
  size_t take(RecordCutter& cutter, size_t max_records);
  /// Returns the offset at which the next shortcut after the last `take` may start.
  [[nodiscard]] uint64_t next_offset() const;

 private:
  struct Step {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t lines = 0;
    size_t records = 0;
  };

  void scout_from(uint64_t offset);
  [[nodiscard]] std::vector<Step> scout(uint64_t start, uint64_t end) const;

  Context& context_;
  const SourceFile& file_;
  const Dialect& dialect_;
  const Matters matters_;
  uint64_t scouted_end_;  ///< The offset from which the file has not been scouted.
  std::vector<Step> steps_;
  size_t next_step_ = 0;
};

}  // namespace headrace
