#include "fuzzing.h"
#include "kernels/block_codec.h"
#include "kernels/column_access.h"
#include "scan/partition_loader.h"

namespace headrace {
namespace {

void attempt(const std::function<void()>& parse) {
  try {
    parse();
  } catch (const Corrupt&) {
    return;
  }
}

/// Checksums would stop nearly every input at the door, so it is also fed to each parser that lies behind them.
void parse(const Bytes& bytes) {
  attempt([&] { verify_entry(file_holding(bytes)->descriptor_path(), {}); });
  attempt([&] {
    ArchiveWriter entry;
    entry.append(bytes);
    entry.append(encode_index(deserialise<EntryIndex>(bytes)));
    verify_entry(file_holding(entry.take())->descriptor_path(), deserialise<EntryIndex>(bytes).id);
  });
  attempt([&] {
    Block block;
    unpack_block(bytes, block);
    ColumnAccess access(vector_kernels());
    for (const ColumnView& column : block.columns) {
      std::ignore = hash64(std::as_bytes(std::span(access.cell_hashes(column, block.rows), block.rows)));
    }
  });
  attempt([&] {
    for (const ValueNames& names : deserialise<PartitionTail>(bytes).names) {
      for (size_t i = 0; i < names.size(); ++i) std::ignore = hash64(names.text(i));
    }
  });
  attempt([&] { std::ignore = deserialise<Summary>(bytes); });
  attempt([&] { std::ignore = deserialise<PartitionSplit>(bytes); });
  attempt([&] { std::ignore = deserialise<FileLayout>(bytes); });
}

}  // namespace
}  // namespace headrace

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  headrace::parse({data, data + size});
  return 0;
}
