#include "scan/row_marks.h"

namespace headrace {

void RowMarks::set(size_t file, size_t partition, std::span<const Mark> marks) {
  if (std::ranges::count(marks, Mark::kIn) == std::ssize(marks)) return;
  Tally tally{digest_bytes(std::as_bytes(marks)), marks.size(),
              static_cast<uint64_t>(std::ranges::count(marks, Mark::kOut))};
  if (tally.out < tally.rows) tally.address = scratch_.append(std::as_bytes(marks));
  excluded_rows_ += tally.out;
  tallies_[{file, partition}] = tally;
}

void RowMarks::adopt(const std::map<std::pair<size_t, size_t>, Tally>& tallies) {
  tallies_ = tallies;
  excluded_rows_ = 0;
  for (const auto& [place, tally] : tallies) excluded_rows_ += tally.out;
}

void RowMarks::copy_excluded(const RowMarks& other) {
  for (const auto& [place, tally] : other.tallies_) {
    if (tally.out != tally.rows) continue;
    tallies_[place] = tally;
    excluded_rows_ += tally.out;
  }
}

RowMarks::Tally RowMarks::tally(size_t file, size_t partition) const {
  const auto found = tallies_.find({file, partition});
  return found == tallies_.end() ? Tally() : found->second;
}

std::vector<Mark> RowMarks::load(size_t file, size_t partition) const {
  const Tally found = tally(file, partition);
  std::vector<Mark> marks(found.rows, Mark::kOut);
  if (found.out < found.rows) scratch_.read(found.address, std::as_writable_bytes(std::span(marks)));
  return marks;
}

bool RowMarks::excludes(size_t file, size_t partition) const {
  const Tally found = tally(file, partition);
  return found.rows > 0 && found.out == found.rows;
}

Digest RowMarks::digest_of_exclusions(size_t file) const {
  Digest digest;
  for (auto item = tallies_.lower_bound({file, 0}); item != tallies_.lower_bound({file + 1, 0}); ++item) {
    if (item->second.out > 0) digest = digest_of(digest, uint64_t{item->first.second}, item->second.digest);
  }
  return digest;
}

Digest RowMarks::digest() const {
  Digest digest;
  for (const auto& [place, tally] : tallies_) digest = digest_of(digest, place, tally.digest);
  return digest;
}

}  // namespace headrace
