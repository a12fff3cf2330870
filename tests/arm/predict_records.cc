// Prints a model's last output for each record of a JSON Lines file. It needs no Arrow, so it builds for Arm.
// usage: predict_records MODEL RECORDS
#include <cstdio>
#include <fstream>

#include "model/file/model_file.h"
#include "model/predictor.h"
#include "runtime/os/file.h"
#include "values/json_cells.h"

namespace headrace {
namespace {

Batch read_records(const Model& model, const char* path) {
  const Schema& inputs = model.transforms.inputs;
  RulesByColumn rules = model.input_rules();
  const NullWords nulls(model.conventions.under({}));
  Batch batch(inputs);
  simdjson::dom::parser parser;
  std::ifstream lines(path);
  for (std::string line; std::getline(lines, line); ++batch.rows) {
    const simdjson::dom::element record = parser.parse(line);
    for (size_t c = 0; c < inputs.size(); ++c) {
      const ColumnPlan plan{{.column = inputs[c], .field = {0}, .rules = rules[inputs[c].name]}, inputs[c], false};
      const simdjson::dom::element cell = record[inputs[c].name];
      if (cell.is_null()) {
        batch.columns[c].append_missing(1);
      } else if (!append_json(cell, CellConverter(plan, nulls), batch.columns[c])) {
        throw std::runtime_error("a cell does not fit its column in " + line);
      }
    }
  }
  for (BatchColumn& column : batch.columns) vector_kernels().canonicalise(column.numbers.data(), column.numbers.size());
  return batch;
}

void predict_records(const char* model_path, const char* records_path) {
  const std::unique_ptr<Model> model = decode_model(File::open(model_path).read_all(), model_path);
  Predictor predictor(vector_kernels(), *model, model->transforms.inputs, {});
  const Predictions predictions = predictor.predict(read_records(*model, records_path));
  std::printf("%s\n", vector_kernels().name);
  for (const double number : predictions.numbers.back()) std::printf("%.17g\n", number);
}

}  // namespace
}  // namespace headrace

int main(int count, char** arguments) {
  try {
    if (count != 3) throw std::invalid_argument("usage: predict_records MODEL RECORDS");
    headrace::predict_records(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
