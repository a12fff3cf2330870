// C++ classes that wrap XGBoost's C API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "learners/trees/forest.h"
#include "runtime/os/file.h"

namespace headrace::xgboost {

/// A batch of rows as TreeInputs lays them out. Its pointers are valid until the next page is requested.
struct Page {
  size_t rows = 0;
  const float* inputs = nullptr;
  const float* labels = nullptr;
  const float* weights = nullptr;  ///< Null if all are 1.
  const float* margins = nullptr;  ///< The starting margins, row after row.
};

/// A source of pages, which gives the same pages each time that it is restarted.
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
  Path cache_prefix;  ///< The path prefix of the page files. If it is empty, pages stay in memory.
};

/// XGBoost's matrix of rows, with each number cut into bins.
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

/// Whether the library was built with CUDA.
[[nodiscard]] bool has_cuda();
[[nodiscard]] std::string version();

/// Converts a model's JSON to XGBoost's own UBJSON.
[[nodiscard]] std::string to_binary(const std::string& json);

/// Introduces a cluster's workers to each other.
class Tracker {
 public:
  /// It listens at `host`, on any free port.
  Tracker(const std::string& host, size_t workers);
  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  std::shared_ptr<void> handle_;
  std::string address_;
};

/// While this object lives, the thread's matrices and boosters work together with those of all other workers.
class Communicator {
 public:
  Communicator(const std::string& tracker, size_t rank);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();
};

class Booster {
 public:
  /// `validation` may be null.
  Booster(const Matrix& training, const Matrix* validation, const std::map<std::string, std::string>& parameters);

  void set(const std::string& name, const std::string& value);
  /// Grows a tree for each output, and appends them to `forest`.
  void boost(const TreeInputs& inputs, Forest& forest);
  /// These two return the log loss, or the root of the mean squared error for a regression.
  [[nodiscard]] double validation_loss() { return loss_on(*validation_); }
  [[nodiscard]] double training_loss() { return loss_on(training_); }

 private:
  [[nodiscard]] double loss_on(const Matrix& rows);

  const Matrix& training_;
  const Matrix* validation_;
  std::shared_ptr<void> handle_;
  int rounds_ = 0;
};

}  // namespace headrace::xgboost
