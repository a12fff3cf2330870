#include "learners/trees/scan_pages.h"

namespace headrace {

ScanPages::ScanPages(Context& context, Scan& scan, Pass pass, const TreeInputs& inputs, const Forest& start,
                     bool is_weighted)
    : context_(context),
      scan_(scan),
      pass_(std::move(pass)),
      inputs_(inputs),
      start_(start),
      is_weighted_(is_weighted),
      values_(page_rows(inputs, start.base.size()) * inputs.width()),
      margins_(page_rows(inputs, start.base.size()) * start.base.size()) {}

void ScanPages::restart() {
  if (!producer_.joinable()) return;
  is_stopping_ = true;
  if (!has_ended_) wanted_.release();
  producer_.join();
  is_stopping_ = has_ended_ = false;
  while (ready_.try_acquire()) {
  }
}

std::optional<xgboost::Page> ScanPages::next() {
  if (has_ended_) return std::nullopt;
  if (producer_.joinable()) {
    wanted_.release();
  } else {
    producer_ = std::thread([this] { produce(); });
  }
  ready_.acquire();
  if (failure_) std::rethrow_exception(failure_);
  return has_ended_ ? std::nullopt : page_;
}

void ScanPages::produce() {
  const size_t step = page_rows(inputs_, start_.base.size());
  uint64_t rows = 0;
  try {
    // A cluster's worker may have none of these rows, and XGBoost wants a page all the same.
    if (Scan::rows_in(pass_, false, scan_.dataset().totals().rows) == 0) {
      page_ = {0, values_.data(), values_.data(), is_weighted_ ? values_.data() : nullptr, margins_.data()};
      ready_.release();
      wanted_.acquire();
      throw Stopped();
    }
    scan_.run(pass_, 0, [&](const Features& window, uint64_t) {
      for (size_t first = 0; first < window.rows; first += step) {
        fill(window.slice(first, std::min(step, window.rows - first)), rows);
        rows += page_->rows;
        ready_.release();
        wanted_.acquire();
        if (is_stopping_ || (pass_.shuffle_seed && rows >= kSampleRows)) throw Stopped();
      }
    });
  } catch (const Stopped&) {
    if (is_stopping_) return;
  } catch (...) {
    failure_ = std::current_exception();
  }
  has_ended_ = true;
  ready_.release();
}

void ScanPages::fill(const Features& rows, uint64_t rows_before) {
  constexpr size_t kRun = 256;
  const size_t outputs = start_.base.size();
  context_.pool().for_each((rows.rows + kRun - 1) / kRun, context_.pool().size(), [&](size_t run, unsigned) {
    const size_t first = run * kRun;
    const size_t count = std::min(kRun, rows.rows - first);
    float* values = &values_[first * inputs_.width()];
    inputs_.fill(rows.slice(first, count), values);
    for (size_t i = 0; pass_.shuffle_seed && i < count * inputs_.width(); ++i) {
      if (const uint32_t slots = inputs_.categories(i % inputs_.width()); slots > 0)
        values[i] = static_cast<float>((rows_before + first + i / inputs_.width()) % slots);
    }
    std::vector<float> margins(outputs * count);
    start_.predict(values, inputs_.width(), count, {margins.data(), count, outputs});
    for (size_t i = 0; i < margins.size(); ++i) margins_[(first + i % count) * outputs + i / count] = margins[i];
  });
  page_ = {rows.rows, values_.data(), rows.labels, is_weighted_ ? rows.weights : nullptr, margins_.data()};
}

}  // namespace headrace
