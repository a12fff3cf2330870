#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <semaphore>
#include <thread>

#include "learners/trees/xgboost.h"
#include "scan/scan.h"

namespace headrace {

/// Presents a scan's windows as XGBoost's pages. A scan pushes rows and XGBoost pulls them, so the scan runs on its own
/// thread, taking turns with the caller's thread.
class ScanPages final : public xgboost::PageSource {
 public:
  static constexpr uint64_t kSampleRows = 1U << 19;

  /// Each page's margins are the predictions of `start`. A shuffled pass gives a sample for finding the bins: it ends
  /// after about kSampleRows rows, and its categories cycle through their slots, so that every slot occurs.
  ScanPages(Context& context, Scan& scan, Pass pass, const TreeInputs& inputs, const Forest& start, bool is_weighted);
  ~ScanPages() override { restart(); }

  /// Returns the maximum number of rows in a page.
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
