#pragma once

#include <semaphore>
#include <thread>

#include "learners/trees/xgboost.h"
#include "scan/scan.h"

namespace headrace {

/// A scan's windows as pages. A scan pushes and XGBoost pulls, so the scan runs on a thread of its own, in turns with
/// the caller's.
class ScanPages final : public xgboost::PageSource {
 public:
  static constexpr uint64_t kSampleRows = 1U << 19;

  /// The pages' margins are those of `start`. A shuffled pass gives a sample to find the bins from: it ends after about
  /// kSampleRows, and its categories just count through their slots, so that it lacks none.
  ScanPages(Context& context, Scan& scan, Pass pass, const TreeInputs& inputs, const Forest& start, bool is_weighted);
  ~ScanPages() override { restart(); }

  /// The most rows in a page.
  [[nodiscard]] static size_t page_rows(const TreeInputs& inputs, size_t outputs) {
    return fit_cells(1U << 23, inputs.width() + outputs, 256, 1U << 18);
  }

  void restart() override;
  [[nodiscard]] std::optional<xgboost::Page> next() override;

 private:
  struct Stopped {};

  void produce();
  void fill(const Features& rows, uint64_t rows_before);

  Context& context_;
  Scan& scan_;
  const Pass pass_;
  const TreeInputs& inputs_;
  const Forest& start_;
  const bool is_weighted_;
  Pages<float> values_;
  Pages<float> margins_;
  std::optional<xgboost::Page> page_;
  std::exception_ptr failure_;
  bool is_stopping_ = false;
  bool has_ended_ = false;
  std::binary_semaphore wanted_{0};
  std::binary_semaphore ready_{0};
  std::thread producer_;
};

}  // namespace headrace
