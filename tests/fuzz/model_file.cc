#include "model/file/model_file.h"

#include "fuzzing.h"
#include "model/predictor.h"

// The checksum is made right, so that the input gets past it. Whatever loads must also predict.
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  using namespace headrace;  // NOLINT(google-build-using-namespace)
  const ByteView body(data, size - std::min(size, sizeof(Digest)));
  ArchiveWriter file;
  file.append(body);
  file(digest_bytes(body));
  try {
    const ModelHandle loaded = decode_model(file.take(), "input");
    const Model& model = *loaded;
    const ExtraOutputs extras = ExtraOutputs{true, 0.5, true}.possible_for(model);
    if (Predictor::bytes(model, extras) > kGiB) return 0;  // The budget refuses it.
    Batch batch(model.transforms.inputs);
    for (batch.rows = 0; batch.rows < 3; ++batch.rows) {
      for (BatchColumn& column : batch.columns) {
        column.numbers.push_back(static_cast<double>(batch.rows) * 1e9);
        column.hashes.push_back(mix32(batch.rows));
        column.push_value(mix32(batch.rows + 1), 2);
        column.end_cell();
      }
    }
    std::ignore = Predictor(vector_kernels(), model, model.transforms.inputs, extras).predict(batch);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
