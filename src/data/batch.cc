#include "data/batch.h"

#include "base/archive.h"
#include "data/cell_rules.h"

namespace headrace {

void HashedTexts::push(uint32_t hash, std::string_view text) {
  hashes_.push_back(hash);
  texts_ += text;
  ends_.push_back(static_cast<uint32_t>(texts_.size()));
}

bool HashedTexts::has_room(std::string_view text, size_t limit) const {
  constexpr size_t kBytesPerText = 32;
  return size() < limit && texts_.size() + text.size() <= limit * kBytesPerText;
}

std::string_view HashedTexts::text(size_t index) const {
  expect_intact(index < ends_.size(), "a name is missing");
  const size_t start = index == 0 ? 0 : ends_[index - 1];
  expect_intact(start <= ends_[index] && ends_[index] <= texts_.size(), "a name is out of bounds");
  return std::string_view(texts_).substr(start, ends_[index] - start);
}

std::string_view ValueNames::find(uint32_t hash) const {
  const auto found = std::ranges::find(names_.hashes(), hash);
  return found == names_.hashes().end() ? std::string_view() : text(found - names_.hashes().begin());
}

void ValueNames::add_names(const ValueNames& other) {
  forms_ |= other.forms_;
  for (size_t i = 0; i < other.size(); ++i) note(other.hash(i), other.text(i));
  const HashedTexts& spellings = other.other_spellings_;
  for (size_t i = 0; i < spellings.size(); ++i) add_spelling(spellings.hashes()[i], spellings.text(i));
}

void ValueNames::merge(const ValueNames& other) {
  if (other.limit_ == 0) give_up();
  add_names(other);
}

void ValueNames::give_up() {
  const uint8_t forms = forms_;
  *this = ValueNames();
  forms_ = forms;
}

void ValueNames::add(uint32_t hash, std::string_view text, std::string_view cell) {
  if (seen_.insert(hash)) {
    forms_ |= form_of_cell(text);
    if (!names_.has_room(text, limit_)) return give_up();
    names_.push(hash, text);
    seen_cells_.insert(key_of_cell(text));
  }
  add_spelling(hash, cell);
}

void ValueNames::add_spelling(uint32_t hash, std::string_view cell) {
  if (other_spellings_.has_room(cell, limit_) && seen_cells_.insert(key_of_cell(cell)))
    other_spellings_.push(hash, cell);
}

void BatchColumn::append_missing(size_t count) {
  switch (kind) {
    case CellKind::kNumber: numbers.insert(numbers.end(), count, kMissingNumber); break;
    case CellKind::kCategory: hashes.insert(hashes.end(), count, kMissingCategory); break;
    case CellKind::kSparse: offsets.insert(offsets.end(), count, static_cast<uint32_t>(values.size())); break;
  }
}

void BatchColumn::append(const BatchColumn& other, size_t first, size_t count) {
  const auto copy = [](auto& to, const auto& from, size_t begin, size_t end) {
    to.insert(to.end(), from.data() + begin, from.data() + end);
  };
  if (kind == CellKind::kNumber) copy(numbers, other.numbers, first, first + count);
  if (kind == CellKind::kCategory) copy(hashes, other.hashes, first, first + count);
  for (size_t row = first; kind == CellKind::kSparse && row < first + count; ++row) {
    copy(values, other.values, other.offsets[row], other.offsets[row + 1]);
    end_cell();
  }
}

void BatchColumn::truncate(size_t rows) {
  numbers.resize(std::min(numbers.size(), rows));
  hashes.resize(std::min(hashes.size(), rows));
  offsets.resize(std::min(offsets.size(), rows + 1));
  values.resize(offsets.back());
}

Batch::Batch(const Schema& schema, size_t name_limit) : columns(schema.size()) {
  for (size_t i = 0; i < schema.size(); ++i) {
    columns[i].kind = kind_of(schema[i].type);
    columns[i].names = ValueNames(name_limit);
  }
}

void Batch::clear() {
  rows = 0;
  for (BatchColumn& column : columns) column.truncate(0);
}

size_t Batch::sparse_values(size_t first, size_t count) const {
  size_t values = 0;
  for (const BatchColumn& column : columns) {
    if (column.kind == CellKind::kSparse) values += column.offsets[first + count] - column.offsets[first];
  }
  return values;
}

void Batch::view(size_t first, size_t count, Block& block) const {
  block.rows = count;
  block.columns.clear();
  for (const BatchColumn& column : columns) {
    switch (column.kind) {
      case CellKind::kNumber: block.columns.push_back({Encoding::kDouble, 0, column.numbers.data() + first}); break;
      case CellKind::kCategory:
        block.columns.push_back({Encoding::kHash, 0, column.hashes.data() + first, nullptr, column.names.size()});
        break;
      case CellKind::kSparse:
        block.columns.push_back({Encoding::kSparse, 0, column.offsets.data() + first, column.values.data()});
        break;
    }
  }
}

}  // namespace headrace
