#include "io/columnar/array_stage.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include <deque>

#include "io/arrow_status.h"

namespace headrace {
namespace {

/// An IPC stream in a scratch file, with one piece for each record batch.
struct StoredStream {
  struct Piece {
    uint64_t address;
    int64_t size;
  };

  std::deque<Piece> pieces;
  std::shared_ptr<arrow::ipc::CollectListener> batches = std::make_shared<arrow::ipc::CollectListener>();
  arrow::ipc::StreamDecoder decoder{batches, {.memory_pool = arrow::system_memory_pool(), .use_threads = false}};

  std::shared_ptr<arrow::RecordBatch> next(const ScratchFile& scratch, arrow::MemoryPool* pool) {
    if (pieces.empty()) return nullptr;
    const auto [address, size] = pieces.front();
    pieces.pop_front();
    const std::shared_ptr<arrow::Buffer> piece = check(arrow::AllocateBuffer(size, pool));
    scratch.read(address, std::as_writable_bytes(std::span(piece->mutable_data(), size)));
    check(decoder.Consume(piece));
    expect_intact(batches->num_record_batches() == 1, "a scratch file has changed");
    return batches->PopRecordBatch();
  }
};

}  // namespace

NextBatch ArrayStage::add(const NextBatch& source, uint64_t rows) {
  constexpr int64_t kFirstCapacity = 1 << 14;
  const auto stream = std::make_shared<StoredStream>();
  const auto sink = check(arrow::io::BufferOutputStream::Create(kFirstCapacity, pool_));
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer;
  for (uint64_t done = 0; done < rows; context_.check_cancelled()) {
    const std::shared_ptr<arrow::RecordBatch> batch = source();
    if (!batch) break;
    if (!writer) {
      writer = check(arrow::ipc::MakeStreamWriter(sink, batch->schema(),
                                                  {.memory_pool = arrow::system_memory_pool(), .use_threads = false}));
    }
    check(writer->WriteRecordBatch(*batch));
    const std::shared_ptr<arrow::Buffer> piece = check(sink->Finish());
    const uint64_t address = scratch_.append(std::as_bytes(std::span(piece->data(), piece->size())));
    stream->pieces.push_back({address, piece->size()});
    check(sink->Reset(kFirstCapacity, pool_));
    done += batch->num_rows();
  }
  return [this, stream] { return stream->next(scratch_, pool_); };
}

}  // namespace headrace
