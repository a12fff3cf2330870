// XGBoost's C API, as objects.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "learn/forest.h"
#include "runtime/file.h"

namespace headrace::xgboost {

/// Rows as TreeInputs lays them out. It all lasts until the next page is asked for.
struct Page {
  size_t rows = 0;
  const float* inputs = nullptr;
  const float* labels = nullptr;
  const float* weights = nullptr;  ///< Null if all are 1.
  const float* margins = nullptr;  ///< To start from, row after row.
};

/// Gives the same pages each time that it is restarted.
class PageSource {
 public:
  virtual ~PageSource() = default;
  virtual void restart() = 0;
  [[nodiscard]] virtual std::optional<Page> next() = 0;
};

struct MatrixOptions {
  std::vector<bool> is_set;  ///< For each input: whether it is a category that any set of values may split.
  size_t outputs = 1;
  uint32_t bins = 0;
  unsigned threads = 1;
  Path cache_prefix;  ///< Where its pages go. Empty keeps them in memory.
};

/// Rows, with each number cut into bins.
class Matrix {
 public:
  /// With `reference`, it takes that matrix's bins.
  Matrix(PageSource& source, const TreeInputs& inputs, const MatrixOptions& options, const Matrix* reference);
  [[nodiscard]] void* handle() const { return handle_.get(); }

 private:
  struct Feed;
  std::shared_ptr<Feed> feed_;
  std::shared_ptr<void> handle_;
};

/// A model's JSON as XGBoost's own UBJSON.
[[nodiscard]] std::string to_binary(const std::string& json);

class Booster {
 public:
  /// `validation` may be null.
  Booster(const Matrix& training, const Matrix* validation, const std::map<std::string, std::string>& parameters);

  void set(const std::string& name, const std::string& value);
  /// Grows a tree for each output, and appends them to `forest`.
  void boost(const TreeInputs& inputs, Forest& forest);
  [[nodiscard]] double validation_loss();

 private:
  const Matrix& training_;
  const Matrix* validation_;
  std::shared_ptr<void> handle_;
  int rounds_ = 0;
};

}  // namespace headrace::xgboost
