#include "io/columnar/arrow_cells.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include <set>

#include "io/arrow_status.h"
#include "io/columnar/array_memory.h"
#include "io/columnar/arrow_columns.h"
#include "io/columnar/arrow_values.h"

namespace headrace {
namespace {

using Appender = std::function<bool(int64_t)>;

/// Returns the text that identifies a cell as a category.
std::string category_text(const arrow::Array& array, int64_t row, const CellRules& rules) {
  if (rules.is_format_2 && is_uuid(*array.type()))
    return std::string(view_at(*as<arrow::ExtensionArray>(array).storage(), row));
  std::string text = text_at(array, row);
  if (arrow::is_decimal(array.type_id()) && !rules.is_format_2 && text.find('.') != std::string::npos) {
    text.erase(text.find_last_not_of('0') + 1);  // 1.50 and 1.5 are the same category.
    if (text.ends_with('.')) text.pop_back();
  }
  return text;
}

template <class ListArray>
Appender list_appender(const ListArray& lists, const CellConverter& converter, BatchColumn& out) {
  constexpr bool kIsMap = std::is_same_v<ListArray, arrow::MapArray>;
  const arrow::Array* items = lists.values().get();
  if constexpr (kIsMap) items = lists.items().get();
  const NumberGetter number = number_getter(*items);
  const CellRules& rules = converter.plan().source.rules;
  const auto name_at = [items, &rules](int64_t i) {
    return category_hash(trim(is_text(items->type_id()) ? view_at(*items, i) : category_text(*items, i, rules)));
  };
  const bool needs_names = !number || rules.list_role != ListRole::kVector;
  return [=, &lists, &converter, &out](int64_t row) {
    const int64_t first = lists.value_offset(row);
    for (int64_t i = first; i < first + lists.value_length(row); ++i) {
      if (items->IsNull(i)) continue;
      if constexpr (kIsMap) {
        const std::string key = text_at(*lists.keys(), i);
        if (number) {
          out.push_value(category_hash(key), number(i));
        } else {
          out.push_value(category_hash(key + "=" + text_at(*items, i)), 1);
        }
      } else {
        converter.push_item(i - first, number ? std::optional(number(i)) : std::nullopt,
                            needs_names ? name_at(i) : kMissingCategory, out);
      }
    }
    out.end_cell();
    return true;
  };
}

/// Returns an appender for Spark ML vectors. A sparse vector lists the indices of its values, and a dense one lists
/// none.
Appender spark_vector_appender(const arrow::StructArray& vectors, BatchColumn& out) {
  const auto indices = std::static_pointer_cast<arrow::ListArray>(vectors.GetFieldByName("indices"));
  const auto values = std::static_pointer_cast<arrow::ListArray>(vectors.GetFieldByName("values"));
  return [=, &out, index = number_getter(*indices->values()), value = number_getter(*values->values())](int64_t row) {
    const int64_t count = values->IsNull(row) ? 0 : values->value_length(row);
    const bool is_sparse = indices->IsValid(row) && indices->value_length(row) > 0;
    if (is_sparse && indices->value_length(row) != count) return false;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t item = values->value_offset(row) + i;
      const double position = is_sparse ? index(indices->value_offset(row) + i) : static_cast<double>(i);
      if (values->values()->IsValid(item)) out.push_value(number_hash(position), value(item));
    }
    out.end_cell();
    return true;
  };
}

/// Returns a function that converts stored instants to local time, or null if they need no conversion.
std::function<double(double)> localiser(const arrow::DataType& type, const CellConverter& converter) {
  const FileColumn& source = converter.plan().source;
  if (type.id() != arrow::Type::TIMESTAMP || !source.rules.is_local || !source.rules.zone.has_offset()) return nullptr;
  if (as<arrow::TimestampType>(type).timezone().empty() && !source.spelling.is_utc) return nullptr;
  return [&converter](double instant) { return converter.local_time(instant, 0); };
}

/// Returns a function that appends a non-null row of `array`, and returns false if the value does not fit the column.
Appender appender_for(const arrow::Array& array, const CellConverter& converter, BatchColumn& out) {
  const arrow::Type::type id = array.type_id();
  const CellRules& rules = converter.plan().source.rules;
  if (id == arrow::Type::EXTENSION && !is_uuid(*array.type()))
    return appender_for(*as<arrow::ExtensionArray>(array).storage(), converter, out);
  if (id == arrow::Type::DICTIONARY) {
    const auto& coded = as<arrow::DictionaryArray>(array);
    return [&coded, &out, append = appender_for(*coded.dictionary(), converter, out)](int64_t row) {
      if (coded.dictionary()->IsValid(coded.GetValueIndex(row))) return append(coded.GetValueIndex(row));
      out.append_missing(1);
      return true;
    };
  }
  if (is_text(id)) return [&](int64_t row) { return converter.append_text(view_at(array, row), out); };
  if (id == arrow::Type::BOOL)
    return [&](int64_t row) { return converter.append_boolean(as<arrow::BooleanArray>(array).Value(row), out); };
  if (converter.plan().target.type == ColumnType::kTime && arrow::is_temporal(id)) {
    const std::function<double(double)> localise = localiser(*array.type(), converter);
    return [localise, get = number_getter(array), &out](int64_t row) {
      out.numbers.push_back(localise ? localise(get(row)) : get(row));
      return true;
    };
  }
  if (out.kind == CellKind::kNumber || (arrow::is_decimal(id) && rules.is_format_2)) {
    const auto append = [&](auto get) {
      return Appender([get, &converter, &out](int64_t row) { return converter.append_number(get(row), out); });
    };
    if (std::optional<Appender> appender = with_numbers<Appender>(array, append)) return *appender;
  }
  if (converter.plan().target.type == ColumnType::kList) {
    if (is_spark_vector(*array.type())) return spark_vector_appender(as<arrow::StructArray>(array), out);
    if (id == arrow::Type::MAP) return list_appender(as<arrow::MapArray>(array), converter, out);
    if (id == arrow::Type::LIST) return list_appender(as<arrow::ListArray>(array), converter, out);
    if (id == arrow::Type::LARGE_LIST) return list_appender(as<arrow::LargeListArray>(array), converter, out);
    if (id == arrow::Type::FIXED_SIZE_LIST) return list_appender(as<arrow::FixedSizeListArray>(array), converter, out);
  }
  return [&](int64_t row) { return converter.append_text(category_text(array, row, rules), out); };
}

}  // namespace

void append_array(const arrow::Array& array, const CellConverter& converter, BatchColumn& out,
                  const std::function<std::string(int64_t)>& place) {
  const auto append_all = [&](auto get) {
    out.numbers.resize(out.numbers.size() + array.length());
    double* cells = out.numbers.data() + out.numbers.size() - array.length();
    if (array.null_count() == 0) {
      for (int64_t row = 0; row < array.length(); ++row) cells[row] = get(row);
    } else {
      for (int64_t row = 0; row < array.length(); ++row) cells[row] = array.IsNull(row) ? kMissingNumber : get(row);
    }
    return true;
  };
  const bool converts_times = converter.plan().target.type == ColumnType::kTime &&
                              (!arrow::is_temporal(array.type_id()) || localiser(*array.type(), converter));
  const bool takes_numbers_as_they_are = out.kind == CellKind::kNumber && !converts_times;
  if (takes_numbers_as_they_are && with_numbers<bool>(array, append_all)) return;
  const auto append_each = [&](const auto& append) {
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsNull(row)) {
        out.append_missing(1);
      } else if (!append(row) && !converter.append_missing_if_unused(out)) {
        throw converter.bad_cell_error(place(row), text_at(array, row));
      }
    }
  };
  const auto append_texts = [&](const auto& texts) {
    append_each([&](int64_t row) { return converter.append_text(texts.GetView(row), out); });
  };
  switch (array.type_id()) {
    case arrow::Type::STRING: append_texts(as<arrow::StringArray>(array)); break;
    case arrow::Type::LARGE_STRING: append_texts(as<arrow::LargeStringArray>(array)); break;
    case arrow::Type::STRING_VIEW: append_texts(as<arrow::StringViewArray>(array)); break;
    default: append_each(appender_for(array, converter, out));
  }
}

ArrowCursor::ArrowCursor(NextBatch next, const std::vector<const FileColumn*>& columns, Structs structs)
    : next_(std::move(next)) {
  for (const FileColumn* column : columns) places_[column->field].assign(column->field.begin(), column->field.end());
  // A batch holds only the requested fields, in the file's order. So each column is the next sibling of the previous
  // one at the depth where their paths diverge, and the first child below that depth.
  const std::pair<const std::vector<uint32_t>, std::vector<int>>* before = nullptr;
  for (auto& item : places_) {
    auto& [field, place] = item;
    if (before != nullptr && std::ranges::mismatch(field, before->first).in2 == before->first.end()) {
      // The column is a member of a struct that the batch holds whole.
      std::ranges::copy(before->second, place.begin());
      continue;
    }
    const size_t parting = before == nullptr ? 0 : std::ranges::mismatch(field, before->first).in1 - field.begin();
    const size_t renumbered_depth = structs == Structs::kWhole ? 1 : place.size();
    for (size_t depth = 0; depth < renumbered_depth; ++depth) {
      if (before == nullptr || depth > parting) {
        place[depth] = 0;
      } else {
        place[depth] = before->second[depth] + (depth == parting ? 1 : 0);
      }
    }
    before = &item;
  }
}

bool ArrowCursor::at_end() {
  while (!batch_ || end_ == batch_->num_rows()) {
    batch_.reset();
    batch_ = next_();
    first_ = end_ = 0;
    if (!batch_) return true;
  }
  return false;
}

size_t ArrowCursor::advance(size_t max_rows) {
  if (at_end()) return 0;
  first_ = end_;
  end_ += static_cast<int64_t>(std::min<size_t>(max_rows, batch_->num_rows() - first_));
  return end_ - first_;
}

size_t ArrowCursor::rows_ready() { return at_end() ? 0 : batch_->num_rows() - end_; }

std::shared_ptr<arrow::Array> ArrowCursor::peek(const FileColumn& column, size_t rows) const {
  return slice(column, end_, static_cast<int64_t>(rows));
}

std::shared_ptr<arrow::Array> ArrowCursor::column(const FileColumn& column) const {
  return slice(column, first_, end_ - first_);
}

std::shared_ptr<arrow::Array> ArrowCursor::slice(const FileColumn& column, int64_t first, int64_t rows) const {
  const std::vector<int>& place = places_.at(column.field);
  std::shared_ptr<arrow::Array> array = batch_->column(place[0])->Slice(first, rows);
  for (const int child : std::span(place).subspan(1))
    array = check(as<arrow::StructArray>(*array).GetFlattenedField(child));
  return array;
}

void KeptArrays::add(const ArrowCursor& cursor, size_t first, size_t count) {
  for (size_t k = first; k < first + count; ++k) runs_[k].push_back(cursor.column(*columns_[k]));
}

std::vector<std::shared_ptr<arrow::Array>> KeptArrays::take() {
  std::vector<std::shared_ptr<arrow::Array>> arrays;
  arrays.reserve(runs_.size());
  for (auto& runs : runs_) arrays.push_back(compact_copy(std::exchange(runs, {})));
  return arrays;
}

std::vector<int> fields_of(const std::vector<const FileColumn*>& columns) {
  std::set<int> fields;
  for (const FileColumn* column : columns) fields.insert(static_cast<int>(column->field[0]));
  return {fields.begin(), fields.end()};
}

}  // namespace headrace
