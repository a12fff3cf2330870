#include "commands/bench_requests.h"

#include <arrow/array.h>

#include <nlohmann/json.hpp>

#include "io/columnar/arrow_values.h"
#include "io/source_reader.h"
#include "job/input.h"

namespace headrace {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json cell_at(const arrow::Array& array, int64_t row);

Json list_at(const auto& lists, int64_t row) {
  Json items = Json::array();
  for (int64_t i = 0; i < lists.value_length(row); ++i)
    items.push_back(cell_at(*lists.values(), lists.value_offset(row) + i));
  return items;
}

Json cell_at(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return nullptr;
  const arrow::Type::type type = array.type_id();
  if (type == arrow::Type::LIST) return list_at(static_cast<const arrow::ListArray&>(array), row);
  if (type == arrow::Type::LARGE_LIST) return list_at(static_cast<const arrow::LargeListArray&>(array), row);
  if (type == arrow::Type::FIXED_SIZE_LIST) return list_at(static_cast<const arrow::FixedSizeListArray&>(array), row);
  if (type == arrow::Type::MAP) {
    const auto& maps = static_cast<const arrow::MapArray&>(array);
    Json items = Json::object();
    for (int64_t i = maps.value_offset(row); i < maps.value_offset(row + 1); ++i)
      items[text_at(*maps.keys(), i)] = cell_at(*maps.items(), i);
    return items;
  }
  const std::string text = text_at(array, row);
  if (arrow::is_floating(type)) return std::strtod(text.c_str(), nullptr);
  return arrow::is_integer(type) ? Json::parse(text) : Json(text);
}

/// One input's cells in a request. Where the model takes numbers and all the cells are plain ones, they go as FP64.
class Tensor {
 public:
  Tensor(std::string name, const std::string& datatype) : name_(std::move(name)), is_numeric_(datatype != "BYTES") {}

  void add(const Json& cell) {
    const std::string& text = texts_.emplace_back(cell.is_null()     ? ""
                                                  : cell.is_string() ? cell.get<std::string>()
                                                                     : dump(cell));
    const Json number = is_numeric_ && !text.empty() ? Json::parse(text, nullptr, false) : Json();
    is_numeric_ &= number.is_null() || number.is_number();
    numbers_.push_back(number);
  }

  /// Returns the tensor's JSON. If `binary` is given, the cells are appended to it instead of being in the JSON.
  [[nodiscard]] Json describe(std::string* binary) const {
    Json tensor{{"name", name_}, {"shape", {texts_.size(), 1}}, {"datatype", is_numeric_ ? "FP64" : "BYTES"}};
    if (binary == nullptr) {
      tensor["data"] = is_numeric_ ? numbers_ : Json(texts_);
      return tensor;
    }
    const size_t start = binary->size();
    const auto append = [&](auto value) { binary->append(reinterpret_cast<const char*>(&value), sizeof(value)); };
    for (size_t row = 0; row < texts_.size(); ++row) {
      if (is_numeric_) append(numbers_[row].is_null() ? kMissingNumber : numbers_[row].get<double>());
      if (is_numeric_) continue;
      append(static_cast<uint32_t>(texts_[row].size()));
      *binary += texts_[row];
    }
    tensor["parameters"] = {{"binary_data_size", binary->size() - start}};
    return tensor;
  }

 private:
  std::string name_;
  bool is_numeric_;
  std::vector<std::string> texts_;
  Json numbers_ = Json::array();
};

std::string request_of(const std::vector<Tensor>& tensors, bool is_binary, const net::Endpoint& endpoint,
                       const std::string& path) {
  Json body{{"inputs", Json::array()}};
  std::string binary;
  for (const Tensor& tensor : tensors) body["inputs"].push_back(tensor.describe(is_binary ? &binary : nullptr));
  if (!is_binary) return endpoint.request(path, "Content-Type: application/json\r\n", dump(body));
  body["parameters"] = {{"binary_data_output", true}};
  const std::string json = dump(body);
  return endpoint.request(path, formatted("Inference-Header-Content-Length: {}\r\n", json.size()), json + binary);
}

}  // namespace

BenchRequests make_requests(Job& job, const BenchOptions& options, const net::Endpoint& endpoint,
                            const std::string& path, const std::vector<std::pair<std::string, std::string>>& inputs) {
  const Input input(job, {options.data, {}, "", options.read, {.wanted = Schema()}, TableUse::kStreamed});
  const FileTable& table = input.table();
  if (table.has_implied_roles()) {
    throw Error(ErrorKind::kUsage, "bad_option",
                "[--data]: LIBSVM and VW text is hashed as it is read, so it cannot be sent"_msg,
                "Give the rows as Parquet, with a map column for each namespace.");
  }
  std::vector<std::string> names;
  std::vector<Tensor> blank;
  for (const auto& [name, datatype] : inputs) {
    std::ignore = require_column(table.all_columns(), names.emplace_back(name), "[--data]"_msg);
    blank.emplace_back(name, datatype);
  }
  MemoryBudget& budget = job.context.budget();
  const Reservation reading =
      budget.reserve(std::ranges::max(table.files(), {}, &TableFile::reader_bytes).reader_bytes + kKeptBatchesBytes +
                         (options.batch + 256) * 128 * names.size(),
                     "reading the rows to send");
  BenchRequests requests;
  std::vector<Tensor> tensors = blank;
  uint64_t rows = 0;
  const auto add_row = [&](const std::vector<std::shared_ptr<arrow::Array>>& arrays, int64_t row) {
    for (size_t c = 0; c < arrays.size(); ++c) tensors[c].add(cell_at(*arrays[c], row));
    if (++rows % options.batch != 0) return true;
    std::string text = request_of(std::exchange(tensors, blank), options.binary, endpoint, path);
    const bool fits = budget.try_grow(requests.memory, text.capacity() + 4 * sizeof(std::string));
    if (fits || requests.texts.empty()) requests.texts.push_back(std::move(text));
    return fits && rows + options.batch <= options.rows;
  };
  for (size_t file = 0; file < table.files().size(); ++file) {
    const auto reader = table.open(file, names, [](const BadRow&) {});
    const size_t partitions = table.files()[file].partitions;
    Batch batch(table.files()[file].columns->schema);
    for (size_t p = 0; (partitions == 0 || p < partitions) && reader->start(p); ++p) {
      while (reader->read(batch, 256)) {
        job.context.check_cancelled();
        const auto arrays = reader->take_kept();
        for (size_t row = 0; row < batch.rows; ++row) {
          if (!add_row(arrays, static_cast<int64_t>(row))) return requests;
        }
      }
    }
  }
  if (!requests.texts.empty()) return requests;
  throw Error(ErrorKind::kData, "no_rows",
              formatted("the data has {}, and a request takes {}", plural(rows, "row"), options.batch),
              "Give more rows, or a smaller [--batch]."_msg);
}

}  // namespace headrace
