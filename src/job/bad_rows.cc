#include "job/bad_rows.h"

#include "base/text.h"
#include "job/job_files.h"

namespace headrace {

BadRowsFile::BadRowsFile(Context& context, const ReadOptions& options, const std::string& output)
    : context_(context), location_(bad_rows_location(options, output)) {}

std::string BadRowsFile::line(const std::string& file, const BadRow& row) const {
  std::string text;
  csv_.append_cell(file, text);
  text += formatted(",{},", row.line);
  csv_.append_cell(row.problem, text);
  text += ',';
  csv_.append_cell(row.text, text);
  return text + '\n';
}

void BadRowsFile::append(std::string_view lines, uint64_t count) {
  if (count == 0) return;
  count_ += count;
  if (location_.empty()) {
    if (collects_) lines_ += lines;
    return;
  }
  if (!destination_) {
    destination_.emplace(context_, location_);
    destination_->append("file,line,problem,row\n");
  }
  destination_->append(lines);
}

void BadRowsFile::append_from(const FileTable& table, const std::map<size_t, std::set<size_t>>& partitions_by_file) {
  for (const auto& [file, partitions] : partitions_by_file) {
    const TableFile& about = table.files()[file];
    const auto reader = table.open(file, {}, [&](const BadRow& row) { append(line(about.name, row), 1); });
    Batch batch(about.columns->schema);
    for (const size_t partition : partitions) {
      reader->start(partition);
      while (reader->read(batch, batch_rows(about.columns->width))) context_.check_cancelled();
    }
  }
}

void BadRowsFile::commit() {
  if (!destination_) return;
  destination_->commit();
  context_.warn("bad_rows", formatted("skipped {}, listed in {}", plural(count_, "bad row"), display_name(location_)));
}

}  // namespace headrace
