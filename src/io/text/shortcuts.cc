#include "io/text/shortcuts.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace headrace {
namespace {

constexpr uint64_t kScoutedBytes = 4 * kMiB;
constexpr uint64_t kScoutBytes = 4 * kMiB;  // The memory of a scout.
constexpr size_t kSegmentsForEachScout = 8;
constexpr size_t kStepRecords = 1024;

}  // namespace

bool Shortcuts::suits(const Source& source) { return !source.remote && source.size() > 4 * kScoutedBytes; }

Shortcuts::Shortcuts(Context& context, const SourceFile& file, const Dialect& dialect, Matters matters)
    : context_(context), file_(file), dialect_(dialect), matters_(std::move(matters)) {
  const bool can_scout = suits(file.source()) && TextStream::is_seekable(dialect) && !dialect.has_json_values &&
                         context.pool().size() > 1 && !context.budget().is_in_parallel_loop();
  // Most readers that look at the records stop within the first segment.
  scouted_end_ = can_scout ? kScoutedBytes : UINT64_MAX;
}

std::vector<Shortcuts::Step> Shortcuts::scout(uint64_t start, uint64_t end) const {
  std::vector<Step> steps;
  try {
    const SourceFile file(context_, file_.source(), kScoutBytes);
    RecordCutter cutter(file, dialect_, {start - 1, 1});
    cutter.skip_line();
    while (cutter.position().offset < end) {
      const TextPosition from = cutter.position();
      bool matters = false;
      size_t records = 0;
      if (matters_) {
        const TextChunk chunk = cutter.next(kStepRecords, end);
        for_each_record(chunk, dialect_,
                        [&](std::string_view record, uint64_t) { matters = matters || matters_(record); });
        records = chunk.records;
      } else {
        records = cutter.skip(kStepRecords, end);
      }
      // The reader must meet a very long row itself, to learn how much memory it takes.
      if (records == 0 || matters || cutter.has_met_long_row()) break;
      steps.push_back({from.offset, cutter.position().offset, cutter.position().line - from.line, records});
    }
  } catch (const Error&) {
    return steps;  // If the fault is real, the reader finds it, and knows its line.
  }
  return steps;
}

void Shortcuts::scout_from(uint64_t offset) {
  const uint64_t left = file_.source().size() - std::min(offset, file_.source().size());
  const size_t segments =
      std::min<uint64_t>((left + kScoutedBytes - 1) / kScoutedBytes, kSegmentsForEachScout * context_.pool().size());
  const std::optional<Reservation> memory = context_.budget().try_reserve(kScoutBytes, 0, "reading the data");
  const WorkerReservation scouts = context_.pool().reserve_helpers(segments, kScoutBytes, "reading the data");
  std::vector<std::vector<Step>> found(memory && scouts.count > 1 ? segments : 0);
  context_.pool().for_each(found.size(), scouts.count, [&](size_t segment, unsigned) {
    context_.check_cancelled();
    found[segment] = scout(offset + segment * kScoutedBytes, offset + (segment + 1) * kScoutedBytes);
  });
  scouted_end_ = found.empty() ? UINT64_MAX : offset + segments * kScoutedBytes;
  steps_.clear();
  next_step_ = 0;
  for (const std::vector<Step>& steps : found) steps_.insert(steps_.end(), steps.begin(), steps.end());
}

size_t Shortcuts::take(RecordCutter& cutter, size_t max_records) {
  TextPosition position = cutter.position();
  size_t records = 0;
  while (true) {
    if (position.offset >= scouted_end_) scout_from(position.offset);
    while (next_step_ < steps_.size() && steps_[next_step_].start < position.offset) ++next_step_;
    if (next_step_ == steps_.size() || steps_[next_step_].start > position.offset) break;
    const Step& step = steps_[next_step_++];
    if (step.records > max_records - records) break;
    position = {step.end, position.line + step.lines};
    records += step.records;
  }
  if (records > 0) cutter.seek(position);
  return records;
}

uint64_t Shortcuts::next_offset() const { return next_step_ < steps_.size() ? steps_[next_step_].start : scouted_end_; }

}  // namespace headrace
