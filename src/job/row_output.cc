#include "job/row_output.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/util/byte_size.h>

#include <bit>

#include "io/arrow_status.h"
#include "runtime/parallel_stage.h"

namespace headrace {
namespace {

struct Piece {
  std::optional<TableWriter::Piece> rows;
  uint64_t row_count = 0;
  std::string bad_row;
};

void keep_marked(std::span<const Mark> marks, RowOutput::Arrays& arrays) {
  arrow::BooleanBuilder builder;
  check(builder.AppendValues(reinterpret_cast<const uint8_t*>(marks.data()), std::ssize(marks)));
  const auto wanted = check(builder.Finish());
  for (auto& array : arrays) array = check(arrow::compute::Filter(array, wanted)).make_array();
}

/// `writer` is null if nothing is to be written.
uint64_t pass_rows(Context& context, const FileTable& table, const std::vector<ReadTask>& tasks, const RowMarks& marks,
                   const RowOutput& output, TableWriter* writer, BadRowsFile& bad_rows) {
  uint64_t reader_bytes = 0;
  double total_bytes = 0;
  for (const TableFile& file : table.files()) {
    reader_bytes = std::max(reader_bytes, file.reader_bytes);
    total_bytes += static_cast<double>(file.bytes);
  }
  const uint64_t worker_bytes = reader_bytes + output.extender_bytes + kKeptBatchesBytes;
  context.budget().expect_more(worker_bytes + 4 * kMiB);

  const auto run = [&](size_t t, const Push<Piece>& push) {
    const TableFile& file = table.files()[tasks[t].file];
    const auto reader = table.open(tasks[t].file, output.kept, [&](const BadRow& row) {
      push({.bad_row = bad_rows.line(file.name, row)}, row.text.size() + kKiB);
    });
    const RowOutput::Extender extend = output.make_extender ? output.make_extender(file) : nullptr;
    Batch batch(file.columns->schema);
    const size_t step =
        std::clamp<size_t>(kBatchBytes / (24 * output.added_columns + 1), 1, batch_rows(file.columns->width));
    for (size_t p = tasks[t].first; p < tasks[t].end && reader->start(p); ++p) {
      const std::vector<Mark> partition_marks = marks.load(tasks[t].file, p);
      uint64_t written = 0;
      for (size_t first = 0; !marks.excludes(tasks[t].file, p) && reader->read(batch, step); first += batch.rows) {
        RowOutput::Arrays arrays = reader->take_kept();
        BatchPlace place{tasks[t].file, p, first};
        if (!partition_marks.empty()) {
          expect_intact(first + batch.rows <= partition_marks.size(), "a row has no mark");
          place.marks = std::span(partition_marks).subspan(first, batch.rows);
        }
        if (extend) extend(batch, place, arrays);
        context.advance(0, batch.rows);
        const uint64_t count = batch.rows - std::ranges::count(place.marks, Mark::kOut);
        if (writer == nullptr) {
          push({.row_count = count}, kKiB);
          continue;
        }
        if (!place.marks.empty()) keep_marked(place.marks, arrays);
        if (output.annotate) output.annotate(tasks[t].file, p, written, arrays);
        written += count;
        const InStage writing("write");
        TableWriter::Piece piece = writer->encode(std::move(arrays));
        const uint64_t bytes = piece.bytes + kKiB;
        push({std::move(piece), count}, bytes);
      }
      if (file.partitions > 0)
        context.advance(static_cast<double>(file.bytes) / static_cast<double>(file.partitions), 0);
    }
    if (file.partitions == 0) context.advance(static_cast<double>(file.bytes), 0);
    reader->check_unchanged();
  };
  uint64_t rows = 0;
  const auto deliver = [&](const Piece& piece) {
    const InStage writing("write");
    if (piece.rows) writer->write(*piece.rows);
    bad_rows.append(piece.bad_row, piece.bad_row.empty() ? 0 : 1);
    rows += piece.row_count;
  };
  context.begin(output.stage, total_bytes);
  // Rows that are returned to the caller need memory too, so their queue is smaller.
  run_tasks_in_order<Piece>(context, {tasks.size(), worker_bytes},
                            writer == nullptr || writer->is_returning() ? 8 * kMiB : 64 * kMiB, run, deliver);
  return rows;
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
  return pass_rows(context, table, tasks, marks, output, &writer, bad_rows);
}

uint64_t visit_rows(Context& context, const FileTable& table, const RowMarks& marks, const RowOutput& output,
                    BadRowsFile& bad_rows) {
  return pass_rows(context, table, read_tasks(table, context.pool().size()), marks, output, nullptr, bad_rows);
}

}  // namespace headrace
