#include "engine/row_output.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/util/byte_size.h>

#include <bit>

#include "io/arrow_status.h"
#include "runtime/ordered_sink.h"

namespace headrace {
namespace {

/// The most that a batch's kept columns should hold.
constexpr uint64_t kKeptBatchBytes = 2 * kMiB;

/// How many rows to read at a time. A file may understate the size of its rows, so with kept columns a partition starts
/// with few, and goes by what those held.
class Stride {
 public:
  Stride(size_t most, bool keeps) : most_(most), rows_(keeps ? std::min(most, kFirstRows) : most) {}

  [[nodiscard]] size_t rows() const { return rows_; }
  void note(const RowOutput::Arrays& kept, size_t rows) {
    if (kept.empty()) return;
    uint64_t bytes = 1;
    for (const auto& array : kept) bytes += arrow::util::TotalBufferSize(*array) - dictionary_bytes(*array);
    done_ += rows;
    rows_ = std::min({most_, std::bit_floor(done_), std::bit_floor(2 * kKeptBatchBytes * rows / bytes + 1)});
  }

 private:
  static constexpr size_t kFirstRows = 16;

  static int64_t dictionary_bytes(const arrow::Array& array) {
    return array.data()->dictionary ? arrow::util::TotalBufferSize(*array.data()->dictionary) : 0;
  }

  const size_t most_;
  size_t rows_;
  size_t done_ = 0;
};

struct Piece {
  std::optional<TableWriter::Piece> rows;
  std::string bad_row;
};

void keep_marked(std::span<const Mark> marks, RowOutput::Arrays& arrays) {
  arrow::BooleanBuilder builder;
  check(builder.AppendValues(reinterpret_cast<const uint8_t*>(marks.data()), std::ssize(marks)));
  const auto wanted = check(builder.Finish());
  for (auto& array : arrays) array = check(arrow::compute::Filter(array, wanted)).make_array();
}

}  // namespace

void write_widening(arrow::FieldVector fields, const std::function<void(const arrow::FieldVector&)>& write) {
  while (true) {
    try {
      write(fields);
      return;
    } catch (const NeedsText& late) {
      auto& field = fields.at(late.column);
      field = field->WithType(field->type()->id() == arrow::Type::INT64 ? arrow::float64() : arrow::utf8());
    }
  }
}

uint64_t write_rows(Context& context, const FileTable& table, const std::vector<ReadTask>& tasks, const RowMarks& marks,
                    const RowOutput& output, TableWriter& writer, BadRowsFile& bad_rows) {
  uint64_t reader_bytes = 0;
  double total_bytes = 0;
  for (const TableFile& file : table.files()) {
    reader_bytes = std::max(reader_bytes, file.reader_bytes);
    total_bytes += static_cast<double>(file.bytes);
  }
  const uint64_t output_row_bytes = (output.kept.empty() ? 0 : table.largest_row_bytes()) + 24 * output.added_columns;
  const uint64_t worker_bytes = reader_bytes + output.extender_bytes + 8 * kKeptBatchBytes;
  context.budget().expect_more(worker_bytes + 4 * kMiB);
  const Reservation least_backlog = context.budget().reserve(4 * kMiB, "writing the rows");
  const Crew crew = context.budget().reserve_crew(worker_bytes, std::min<size_t>(context.pool().size(), tasks.size()),
                                                  "reading the data");
  const uint64_t spare =
      context.budget().available() / (writer.is_returning() ? 8 : 2);  // Returned rows need room too.
  const Reservation backlog = context.budget().reserve(std::min(spare, crew.count * 64 * kMiB), "writing the rows");

  OrderedSink<Piece> sink(least_backlog.bytes() + backlog.bytes(), [&](const Piece& piece) {
    const InStage writing("write");
    if (piece.rows) writer.write(*piece.rows);
    bad_rows.append(piece.bad_row, piece.rows ? 0 : 1);
  });
  std::atomic<uint64_t> rows = 0;
  context.begin(output.stage, total_bytes);
  const Stopwatch watch;
  context.pool().for_each(tasks.size(), crew.count, [&](size_t t, unsigned) {
    sink.run(t, [&] {
      const TableFile& file = table.files()[tasks[t].file];
      const auto reader = table.open(tasks[t].file, output.kept, [&](const BadRow& row) {
        sink.push(t, {std::nullopt, bad_rows.line(file.name, row)}, row.text.size() + kKiB);
      });
      const RowOutput::Extender extend = output.make_extender ? output.make_extender(file) : nullptr;
      Batch batch(file.columns->schema);
      const size_t step = std::clamp<size_t>(kKeptBatchBytes / output_row_bytes, 1, batch_rows(file.columns->width));
      for (size_t p = tasks[t].first; p < tasks[t].end && reader->start(p); ++p) {
        const std::vector<Mark> partition_marks = marks.load(tasks[t].file, p);
        uint64_t written = 0;
        Stride stride(step, !output.kept.empty());
        for (size_t first = 0; !marks.excludes(tasks[t].file, p) && reader->read(batch, stride.rows());
             first += batch.rows) {
          RowOutput::Arrays arrays = reader->take_kept();
          stride.note(arrays, batch.rows);
          if (extend) extend(batch, arrays);
          if (!partition_marks.empty()) {
            expect_intact(first + batch.rows <= partition_marks.size(), "a row has no mark");
            keep_marked(std::span(partition_marks).subspan(first, batch.rows), arrays);
          }
          if (output.annotate) output.annotate(tasks[t].file, p, written, arrays);
          written += arrays.at(0)->length();
          rows += arrays.at(0)->length();
          const InStage writing("write");
          TableWriter::Piece piece = writer.encode(std::move(arrays));
          const uint64_t bytes = piece.bytes + kKiB;
          sink.push(t, {std::move(piece), ""}, bytes);
          context.advance(0, batch.rows);
        }
        if (file.partitions > 0)
          context.advance(static_cast<double>(file.bytes) / static_cast<double>(file.partitions), 0);
      }
      if (file.partitions == 0) context.advance(static_cast<double>(file.bytes), 0);
      reader->check_unchanged();
    });
  });
  context.profiler().note_crew(crew.count, tasks.size(), worker_bytes, watch.seconds());
  return rows;
}

}  // namespace headrace
