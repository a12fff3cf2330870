#include "scan/partition_loader.h"

#include "base/text.h"
#include "data/block_cutter.h"
#include "kernels/block_codec.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

EntryId blocks_of_key(const Digest& file_key, size_t partition) {
  return {EntryKind::kBlocks, digest_of(file_key, uint64_t{partition})};
}

void write_block(const Block& block, Bytes& packed, EntryWriter& writer) {
  if (!writer.is_keeping()) return;
  const InStage stage("serialise");
  pack_block(vector_kernels(), block, packed);
  writer.add(packed);
}

}  // namespace

EntryId blocks_id(const TableFile& file, size_t partition) { return blocks_of_key(file.key, partition); }

EntryId summary_id(const TableFile& file, const SplitRule& rule, const RowMarks& marks, PartitionPlace place) {
  return {EntryKind::kSummary,
          digest_of(file.key, uint64_t{place.index}, rule, marks.tally(place.file, place.index).digest,
                    uint64_t{rule.uses_positions() ? place.file : 0})};
}

PartitionLoader::PartitionLoader(Context& context, Store& store, const Table& table, const RowMarks& marks, size_t file)
    : context_(context), store_(store), table_(table), marks_(marks), index_(file), file_(table.files()[file]) {}

uint64_t PartitionLoader::bytes(const Table& table) {
  uint64_t reader_bytes = 0;
  for (const TableFile& file : table.files()) reader_bytes = std::max(reader_bytes, file.reader_bytes);
  const size_t columns = table.schema().size();
  const uint64_t batch = batch_rows(columns) * columns * sizeof(double);
  // The last two terms cover a summary and, while it is being stored, its serialised form.
  return reader_bytes + partition_rows(columns) * sizeof(Mark) + 2 * batch + summary_bytes(table.schema()) +
         2 * sample_rows(columns) * columns * sizeof(double);
}

std::string PartitionLoader::describe(size_t partition) const {
  return file_.partitions == 1 ? file_.name : formatted("{}, part {}", file_.name, partition + 1);
}

void PartitionLoader::build_blocks(size_t partition) {
  with_repairs([&] {
    return store_.get_or_build(blocks_id(file_, partition), describe(partition), Fallback::kSpan,
                               [&](EntryWriter& writer) { make_blocks(partition, writer, [](const Block&) {}); });
  });
}

PartitionTail PartitionLoader::make_blocks(size_t partition, EntryWriter& writer, const Visitor& visit) {
  const EntryHandle whole =
      file_.all_columns ? store_.find(blocks_of_key(file_.all_columns_key, partition), true) : nullptr;
  if (!whole) return decode(partition, writer, visit);
  const auto only_own = [&]<class Item>(std::vector<Item>& items) {
    const Schema& all = file_.all_columns->schema;
    expect_intact(items.size() == all.size(), "a block has the wrong columns");
    std::vector<Item> own;
    for (const Column& column : file_.columns->schema)
      own.push_back(std::move(items[find_column(all, column.name).value()]));
    items = std::move(own);
  };
  try {
    auto tail = whole->value<PartitionTail>(whole->size() - 1);
    only_own(tail.names);
    check_forgiven_cells(partition, tail.names);
    Bytes buffer;
    Bytes packed;
    Block block;
    for (size_t chunk = 0; chunk + 1 < whole->size(); ++chunk) {
      unpack_block(whole->read(chunk, buffer), block);
      only_own(block.columns);
      visit(block);
      write_block(block, packed, writer);
      context_.check_cancelled();
    }
    writer.add(serialise(tail));
    return tail;
  } catch (const Corrupt&) {
    store_.discard(whole->id());
    throw;
  }
}

PartitionTail PartitionLoader::decode(size_t partition, EntryWriter& writer, const Visitor& visit) {
  if (!reader_ || partition < next_partition_) {
    const InStage stage("decode");
    reader_.reset();
    reader_ = table_.open(index_);
  }
  next_partition_ = partition + 1;
  const FileColumns& columns = *file_.columns;
  Batch batch(columns.schema, sketch_size(columns.schema));
  Bytes packed;
  BlockCutter cutter(columns.schema, block_rows(columns.width), [&](const Block& block) {
    visit(block);
    write_block(block, packed, writer);
  });
  const bool exists = reader_->start(partition);
  // A batch that ends where a block does leaves no rows to copy.
  while (exists && reader_->read(batch, batch_rows(columns.width) - cutter.rows_past_boundary())) {
    cutter.add(batch);
    context_.check_cancelled();
  }
  cutter.finish();
  PartitionTail tail{{}, reader_->bad_rows(), !exists || reader_->at_end()};
  for (BatchColumn& column : batch.columns) tail.names.push_back(std::move(column.names));
  reader_->check_unchanged();
  writer.add(serialise(tail));
  return tail;
}

void PartitionLoader::check_forgiven_cells(size_t partition, const std::vector<ValueNames>& names) {
  const FileColumns& columns = *file_.columns;
  for (size_t c = 0; c < std::min(names.size(), columns.schema.size()); ++c) {
    const Column& column = columns.schema[c];
    if (column.type != ColumnType::kString && names[c].has_bad_cell() && !columns.unused.contains(column.name)) {
      read(partition, false, [](const Block&) {});
      return;
    }
  }
}

PartitionTail PartitionLoader::visit_blocks(size_t partition, const Visitor& visit) {
  const EntryId id = blocks_id(file_, partition);
  std::optional<PartitionTail> tail;
  EntryHandle entry = store_.find(id, true);
  if (!entry) {
    entry = store_.get_or_build(id, describe(partition), Fallback::kSpanIfRoom,
                                [&](EntryWriter& writer) { tail = make_blocks(partition, writer, visit); });
  }
  if (tail) return std::move(*tail);
  try {
    Bytes buffer;
    Block block;
    for (size_t chunk = 0; chunk + 1 < entry->size(); ++chunk) {
      unpack_block(entry->read(chunk, buffer), block);
      visit(block);
      context_.check_cancelled();
    }
    auto stored = entry->value<PartitionTail>(entry->size() - 1);
    check_forgiven_cells(partition, stored.names);
    return stored;
  } catch (const Corrupt&) {
    store_.discard(id);
    throw;
  }
}

PartitionTail PartitionLoader::read(size_t partition, bool keeps, const Visitor& visit) {
  if (!keeps) {
    EntryWriter nowhere(context_, nullptr, {}, nullptr);
    return decode(partition, nowhere, visit);
  }
  size_t given = 0;
  return with_repairs([&] {
    size_t seen = 0;
    return visit_blocks(partition, [&](const Block& block) {
      if (seen++ < given) return;
      visit(block);
      ++given;
    });
  });
}

SummarisedPartition PartitionLoader::summarise(size_t partition, const SplitRule& rule) {
  return with_repairs([&] { return try_summarise(partition, rule); });
}

PartitionPlace PartitionLoader::place_of(size_t partition, std::span<const Mark> marks) const {
  return {index_, partition, partition * partition_rows(file_.columns->width), marks};
}

std::vector<uint64_t> PartitionLoader::row_keys(size_t partition, const SplitRule& rule, const KeyMaker& make) {
  const std::vector<Mark> marks = marks_.load(index_, partition);
  return with_repairs([&] {
    Splitter splitter(vector_kernels(), rule, file_.columns->schema, place_of(partition, marks), file_.name);
    std::vector<uint64_t> keys;
    keys.reserve(partition_rows(file_.columns->width));
    visit_blocks(partition, [&](const Block& block) {
      expect_intact(block.columns.size() == file_.columns->schema.size(), "a block has the wrong columns");
      splitter.assign(block);
      make(splitter, keys);
    });
    return keys;
  });
}

SummarisedPartition PartitionLoader::try_summarise(size_t partition, const SplitRule& rule) {
  const InStage stage("summarise");
  const EntryId id = summary_id(file_, rule, marks_, {index_, partition});
  const bool is_stream = file_.partitions == 0;
  const double share = static_cast<double>(file_.bytes) / static_cast<double>(std::max<size_t>(file_.partitions, 1));
  try {
    if (const EntryHandle entry = store_.find(id, true); entry && entry->size() == 2) {
      SummarisedPartition result{entry->value<PartitionSplit>(0).stats, entry->value<Summary>(1)};
      check_forgiven_cells(partition, result.summary.names);
      context_.advance(is_stream ? 0 : share, result.stats.rows.total());
      return result;
    }
  } catch (const Corrupt&) {
    store_.discard(id);
  }

  const std::vector<Mark> marks = marks_.load(index_, partition);
  Summariser summariser(vector_kernels(), rule, file_.columns->schema, place_of(partition, marks), file_.name);
  const double row_share = is_stream ? 0 : share / static_cast<double>(partition_rows(file_.columns->width));
  PartitionTail tail = visit_blocks(partition, [&](const Block& block) {
    summariser.add(block);
    context_.advance(row_share * static_cast<double>(block.rows), block.rows);
  });
  auto [split, summary] = summariser.finish();
  if (is_stream) {
    context_.advance(tail.is_last ? share : 0, 0);
  } else {
    context_.advance(share - row_share * static_cast<double>(split.stats.rows.total()), 0);
  }
  split.stats.bad_rows = tail.bad_rows;
  split.stats.is_last = tail.is_last;
  summary.names = std::move(tail.names);
  // A small partition's summary is about as large as its blocks, and as quick to remake from them as to read.
  const bool worth_keeping = split.stats.rows.total() >= 16 * sample_rows(file_.columns->schema.size());
  store_.get_or_build(id, describe(partition), Fallback::kJob, [&](EntryWriter& writer) {
    writer.add(serialise(split));
    if (worth_keeping && writer.is_caching()) writer.add(serialise(summary));
  });
  return {split.stats, std::move(summary)};
}

}  // namespace headrace
