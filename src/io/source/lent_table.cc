#include "io/source/lent_table.h"

#include <arrow/array/array_base.h>
#include <arrow/c/bridge.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <bit>

#include "base/text.h"
#include "io/arrow_output.h"
#include "io/arrow_status.h"
#include "io/arrow_types.h"

namespace headrace {
namespace {

/// A reader of the spooled file holds one batch at a time, so larger batches are split.
constexpr int64_t kSpooledBatchBytes = 4 * kMiB;

/// Hashes the array's offsets and buffer sizes and, if `with_bytes`, the whole contents of its buffers.
void add_layout(const arrow::ArrayData& array, bool with_bytes, StreamDigest& digest) {
  digest.add(serialise(array.length, array.offset));
  for (const auto& buffer : array.buffers) {
    digest.add(serialise(buffer ? buffer->size() : int64_t{-1}));
    if (buffer && with_bytes) digest.add(buffer->span_as<std::byte>());
  }
  for (const auto& child : array.child_data) add_layout(*child, with_bytes, digest);
  if (array.dictionary) add_layout(*array.dictionary, with_bytes, digest);
}

/// Hashes an array. Batches are often slices of one array, so only the bytes that the slice refers to are read, if
/// Arrow can tell which they are.
void add_array(const arrow::ArrayData& array, StreamDigest& digest) {
  const auto ranges = arrow::util::ReferencedRanges(array);
  add_layout(array, !ranges.ok(), digest);
  for (int64_t r = 0; ranges.ok() && r < (*ranges)->length(); ++r) {
    const auto field = [&](int index) { return (*ranges)->data()->child_data[index]->GetValues<uint64_t>(1)[r]; };
    digest.add(ByteView(std::bit_cast<const std::byte*>(field(0) + field(1)), field(2)));
  }
}

uint64_t referenced_bytes(const arrow::RecordBatch& batch) {
  return arrow::util::ReferencedBufferSize(batch).ValueOr(arrow::util::TotalBufferSize(batch));
}

File open_spool(const Context& context) {
  for (const Path& folder : context.scratch_folders()) {
    try {
      return File::temporary(folder);
    } catch (const FileError&) {
      if (&folder == &context.scratch_folders().back()) throw;
    }
  }
  throw FileError(ENOENT, "scratch space");
}

/// Writes the batches held so far, and then the rest of the stream, to a temporary file.
std::shared_ptr<File> spool(Context& context, HeldTable held, arrow::RecordBatchReader& rest) {
  auto file = std::make_shared<File>(open_spool(context));
  std::exception_ptr failure;
  const auto writer =
      check(arrow::ipc::MakeStreamWriter(std::make_shared<AppendingStream>(*file, failure), held.schema));
  const bool is_cut = !has_views(arrow::StructType(held.schema->fields()));
  const auto write = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    const int64_t pieces = is_cut ? static_cast<int64_t>(referenced_bytes(*batch)) / kSpooledBatchBytes + 1 : 1;
    const int64_t step = batch->num_rows() / pieces + 1;
    for (int64_t first = 0; first < batch->num_rows(); first += step)
      check(writer->WriteRecordBatch(*batch->Slice(first, step)));
    if (failure) std::rethrow_exception(failure);
    context.advance(0, batch->num_rows());
  };
  context.begin("copying", 1);
  for (auto& batch : held.batches) write(std::exchange(batch, nullptr));
  while (const auto batch = check(rest.Next())) write(batch);
  check(writer->Close());
  if (failure) std::rethrow_exception(failure);
  return file;
}

void fill(Context& context, const LentTable& table, Source& source) {
  const auto reader = check(arrow::ImportRecordBatchReader(table.stream));
  HeldTable held{reader->schema()};
  while (auto batch = check(reader->Next())) {
    context.check_cancelled();
    check(batch->Validate());
    const uint64_t bytes = referenced_bytes(*batch);
    source.stamp.size += bytes;
    held.rows += batch->num_rows();
    held.batches.push_back(std::move(batch));
    if (table.is_resident) continue;
    std::optional<Reservation> memory = context.budget().try_reserve(bytes, context.budget().limit() / 4 * 3);
    if (!memory) {
      source.spool = spool(context, std::move(held), *reader);
      source.path = source.spool->descriptor_path();
      return;
    }
    held.memory.push_back(std::move(*memory));
  }
  source.stamp.size += 1;  // A size of 0 would mark the source as an empty file.
  source.held = std::make_shared<HeldTable>(std::move(held));
  source.origin = {.change = "not in the cache"};
}

}  // namespace

Digest HeldTable::column_digest(const Context& context, int column) const {
  StreamDigest digest;
  digest.add(serialise(schema->field(column)->ToString()));
  for (const auto& batch : batches) {
    add_array(*batch->column_data(column), digest);
    context.check_cancelled();
  }
  return digest.result();
}

Source import_table(Context& context, const std::string& name, const LentTable& table) {
  Source source{.name = printable(name)};
  try {
    fill(context, table, source);
  } catch (const ArrowFailure& failure) {
    const std::string_view message = failure.what();
    throw Error(ErrorKind::kData, "unreadable_table",
                formatted("cannot read {}: {}", source.name, printable(message.substr(0, message.find(". Detail:")))),
                "Check where its rows come from.");
  } catch (const FileError& error) {
    throw Error(ErrorKind::kResources, "no_scratch_space",
                formatted("cannot keep a copy of {}: {}", source.name, printable(error.what())),
                "Point [--cache-dir] or TMPDIR at a disk with room for it, or pass a file."_msg);
  }
  return source;
}

}  // namespace headrace
