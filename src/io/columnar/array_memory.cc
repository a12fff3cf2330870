#include "io/columnar/array_memory.h"

#include <arrow/array/builder_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/device.h>
#include <arrow/extension_type.h>
#include <arrow/util/byte_size.h>

#include <arrow/record_batch.h>
#include <algorithm>

#include "io/arrow_status.h"
#include "io/arrow_types.h"

namespace headrace {
namespace {

constexpr uint64_t kValueBytes = 8;
/// A dictionary larger than this is stripped of the entries that the copied rows do not use.
constexpr int64_t kMaxWholeDictionaryBytes = 64 << 10;

uint64_t range_bytes(const arrow::Array& array, int64_t first, int64_t end);

template <class Texts>
uint64_t text_bytes(const arrow::Array& array, int64_t first, int64_t end) {
  const auto& texts = static_cast<const Texts&>(array);
  return texts.value_offset(end) - texts.value_offset(first);
}

template <class Lists>
uint64_t item_bytes(const arrow::Array& array, int64_t first, int64_t end) {
  const auto& lists = static_cast<const Lists&>(array);
  return range_bytes(*lists.values(), lists.value_offset(first), lists.value_offset(end));
}

uint64_t view_bytes(const arrow::BinaryViewArray& views, int64_t first, int64_t end) {
  uint64_t bytes = 0;
  for (int64_t row = first; row < end; ++row) bytes += views.IsValid(row) ? views.GetView(row).size() : 0;
  return bytes;
}

uint64_t entry_bytes(const arrow::DictionaryArray& coded, int64_t first, int64_t end) {
  const arrow::Array& dictionary = *coded.dictionary();
  uint64_t bytes = 0;
  for (int64_t row = first; row < end; ++row) {
    if (coded.IsNull(row)) continue;
    const int64_t entry = coded.GetValueIndex(row);
    bytes += range_bytes(dictionary, entry, entry + 1);
  }
  return bytes;
}

uint64_t range_bytes(const arrow::Array& array, int64_t first, int64_t end) {
  using arrow::Type;
  if (first == end) return 0;
  const auto values = static_cast<uint64_t>(end - first);
  const uint64_t min_bytes = kValueBytes * values;
  switch (array.type_id()) {
    case Type::STRING:
    case Type::BINARY: return min_bytes + text_bytes<arrow::BinaryArray>(array, first, end);
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY: return min_bytes + text_bytes<arrow::LargeBinaryArray>(array, first, end);
    case Type::STRING_VIEW:
    case Type::BINARY_VIEW:
      return min_bytes + view_bytes(static_cast<const arrow::BinaryViewArray&>(array), first, end);
    case Type::LIST:
    case Type::MAP: return min_bytes + item_bytes<arrow::ListArray>(array, first, end);
    case Type::LARGE_LIST: return min_bytes + item_bytes<arrow::LargeListArray>(array, first, end);
    case Type::FIXED_SIZE_LIST: return min_bytes + item_bytes<arrow::FixedSizeListArray>(array, first, end);
    case Type::DICTIONARY:
      return std::max(min_bytes, entry_bytes(static_cast<const arrow::DictionaryArray&>(array), first, end));
    case Type::EXTENSION: return range_bytes(*static_cast<const arrow::ExtensionArray&>(array).storage(), first, end);
    case Type::STRUCT: {
      uint64_t bytes = 0;
      for (const auto& field : static_cast<const arrow::StructArray&>(array).fields())
        bytes += range_bytes(*field, first, end);
      return bytes;
    }
    default: break;
  }
  if (arrow::is_fixed_width(array.type_id()))
    return std::max<uint64_t>(min_bytes, std::max(array.type()->byte_width(), 0) * values);
  return min_bytes + arrow::util::ReferencedBufferSize(*array.Slice(first, end - first)).ValueOr(0);
}

std::shared_ptr<arrow::Array> without_unused_entries(const std::shared_ptr<arrow::Array>& array) {
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*array);
  // An ordered dictionary would lose its order if its pieces were compacted separately.
  const bool stays_whole =
      coded.dict_type()->ordered() || arrow::util::TotalBufferSize(*coded.dictionary()) <= kMaxWholeDictionaryBytes;
  return stays_whole ? array : check(coded.Compact());
}

}  // namespace

uint64_t expanded_bytes(const arrow::Array& array) { return range_bytes(array, 0, array.length()); }

uint64_t written_bytes(const arrow::RecordBatch& batch) {
  uint64_t bytes = 0;
  for (const auto& column : batch.columns()) {
    const bool may_expand = arrow::is_dictionary(column->type_id()) || arrow::is_nested(column->type_id());
    bytes += std::max<uint64_t>(arrow::util::TotalBufferSize(*column), may_expand ? expanded_bytes(*column) : 0);
  }
  return bytes;
}

std::shared_ptr<arrow::Array> compact_copy(arrow::ArrayVector arrays) {
  const std::shared_ptr<arrow::DataType> type = arrays.at(0)->type();
  arrow::MemoryPool* const pool = arrow::system_memory_pool();
  if (type->id() == arrow::Type::DICTIONARY) {
    std::ranges::transform(arrays, arrays.begin(), without_unused_entries);
    return check(check(arrow::Concatenate(arrays, pool))->CopyTo(arrow::CPUDevice::memory_manager(pool)));
  }
  if (!has_views(*type)) return check(arrow::Concatenate(arrays, pool));
  // Concatenated views would share the buffers that they point into.
  const std::unique_ptr<arrow::ArrayBuilder> builder = check(arrow::MakeBuilderExactIndex(type, pool));
  for (const auto& array : arrays) check(builder->AppendArraySlice(*array->data(), 0, array->length()));
  return check(builder->Finish());
}

}  // namespace headrace
