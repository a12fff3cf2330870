// Lists the cells behind a model's categories, for the exports that have no hash to compute.
#pragma once

#include "model/model.h"
#include "train/executor.h"

namespace headrace {

/// The aggregate that names the values of one column, where they are too many or too long for its summary. The cache
/// holds only hashes, so this reads that column of the files again, and caches the names.
struct ValueListing {
  static constexpr const char* kName = "listing values";

  struct State {
    ValueNames names;
    uint64_t limit = 0;
    bool has_all = true;

    void merge(const State& other);
    void fields(auto& archive) { archive(names, limit, has_all); }
  };

  std::string column;
  uint64_t limit = 0;  ///< As for ValueNames.

  [[nodiscard]] State run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(column, limit); }
};

/// Adds the dataset's cells to the model's `spellings`, whose memory is added to `memory`. A model that could not be
/// exported anyway gets none.
void list_spellings(Executor& executor, Model& model, Reservation& memory);

}  // namespace headrace
