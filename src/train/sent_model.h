#pragma once

#include <cstdint>

#include "model/file/model_file.h"

namespace headrace {

/// A model inside a message, encoded as in a model file. The sender only borrows the model, and the receiver owns its
/// copy.
class SentModel {
 public:
  SentModel() = default;
  explicit SentModel(const Model& model) : model_(ModelHandle(), &model) {}

  const Model& operator*() const { return *model_; }
  const Model* operator->() const { return model_.get(); }

  void fields(ArchiveWriter& archive) const {
    ArchiveWriter file(reserve_on_huge_pages(model_->bytes() + (1U << 20)));
    encode_model(*model_, [&](ByteView piece) { file.append(piece); });
    archive(file.take());
  }
  void fields(ArchiveReader& archive) {
    uint64_t size = 0;
    archive(size);
    model_ = decode_model(archive.take(size), "the driver's model");
  }

 private:
  ModelHandle model_;
};

}  // namespace headrace
