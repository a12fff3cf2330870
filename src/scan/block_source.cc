#include "scan/block_source.h"

#include <numeric>

#include "runtime/os/machine.h"

namespace headrace {

PartitionTail BlockSource::Part::read(const Visitor& visit, bool keeps) {
  const TableFile& about = source_.table_.files()[file];
  const std::vector<size_t>& indices = about.columns->indices;
  const std::vector<Mark> marks = source_.marks_.load(file, index);
  Block whole{0, std::vector<ColumnView>(source_.table_.schema().size())};
  std::vector<uint16_t> rows;
  size_t first = 0;
  const auto visit_in_table_order = [&](const Block& block) {
    expect_intact(block.columns.size() == indices.size() && (marks.empty() || first + block.rows <= marks.size()),
                  "a block does not match its table");
    whole.rows = block.rows;
    for (size_t c = 0; c < indices.size(); ++c) whole.columns[indices[c]] = block.columns[c];
    rows.resize(block.rows);
    std::iota(rows.begin(), rows.end(), 0);
    if (!marks.empty()) std::erase_if(rows, [&](uint16_t row) { return marks[first + row] == Mark::kOut; });
    first += block.rows;
    if (!rows.empty()) visit(whole, rows);
    source_.context_.advance(0, block.rows);
  };
  PartitionTail tail = loader_.read(index, keeps, visit_in_table_order);
  note(tail.bad_rows, tail.is_last);
  std::vector<ValueNames> names(whole.columns.size());
  for (size_t c = 0; c < indices.size(); ++c) names[indices[c]] = std::move(tail.names.at(c));
  tail.names = std::move(names);
  return tail;
}

void BlockSource::Part::note(uint64_t bad_rows, bool ends_file) {
  is_last = ends_file;
  const std::scoped_lock lock(source_.mutex_);
  if (bad_rows > 0) source_.with_bad_rows_[file].insert(index);
}

Digest BlockSource::Part::key() const {
  return digest_of(source_.table_.files()[file].key, uint64_t{index}, source_.marks_.tally(file, index).digest);
}

uint64_t BlockSource::reader_bytes() const { return PartitionLoader::bytes(table_); }

Digest BlockSource::key() const {
  std::vector<Digest> keys;
  for (const TableFile& file : table_.files()) keys.push_back(file.key);
  return digest_of(keys, marks_.digest());
}

void BlockSource::visit(const char* stage, const Visitor& visit) {
  const Reservation memory = context_.budget().reserve(reader_bytes(), "reading the data");
  read_all(stage, [&] {
    for (const ReadTask& task : read_tasks(table_, 1)) read_task(task, [&](Part& part) { part.read(visit); });
  });
}

void BlockSource::read_task(const ReadTask& task, const std::function<void(Part&)>& use) {
  PartitionLoader loader(context_, store_, table_, marks_, task.file);
  for (size_t p = task.first; p < task.end; ++p) {
    if (marks_.excludes(task.file, p)) continue;
    const InStage analysing("analyse");
    Part part(*this, loader, task.file, p);
    use(part);
    if (part.is_last) break;
  }
  const TableFile& file = table_.files()[task.file];
  const double share =
      file.partitions == 0 ? 1 : static_cast<double>(task.end - task.first) / static_cast<double>(file.partitions);
  context_.advance(static_cast<double>(file.bytes) * share, 0);
  const std::scoped_lock lock(mutex_);
  if (loader.decoded()) decoded_files_.insert(task.file);
}

void BlockSource::read_all(const char* stage, const std::function<void()>& body) {
  const std::vector<TableFile>& files = table_.files();
  context_.begin(stage, std::transform_reduce(files.begin(), files.end(), 0.0, std::plus(),
                                              [](const TableFile& file) { return static_cast<double>(file.bytes); }));
  context_.timed("read", body);
  store_.end_pass();
  table_.release_buffers();
  release_free_memory();
}

void BlockSource::report(CacheReport& report) const {
  report.files_built += decoded_files_.size();
  report.files_reused += table_.files().size() - decoded_files_.size();
  for (const size_t f : decoded_files_) {
    const TableFile& file = table_.files()[f];
    if (report.enabled) report.reasons.push_back(formatted("{}: {}", Path(file.name).filename().string(), file.change));
  }
}

}  // namespace headrace
