#include "model/data_profile.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "data/block.h"
#include "data/spellings.h"

namespace headrace {
namespace {

void blend_column(const ValueProfile& update, double share, size_t kept_values, ValueProfile& column) {
  ValueProfile blended = share > 0.5 ? update : column;
  blended.distribution = column.distribution;
  blended.distribution.blend(update.distribution, share);
  blended.distribution.shrink(kept_values);
  blended.lowest = std::min(column.lowest, update.lowest);
  blended.highest = std::max(column.highest, update.highest);
  blended.known = column.known;
  blended.known.add(update.known);
  blended.texts.insert(update.texts.begin(), update.texts.end());
  blended.texts.insert(column.texts.begin(), column.texts.end());
  std::erase_if(blended.texts, [&](const auto& text) { return blended.distribution.share_of(text.first) == 0; });
  column = std::move(blended);
}

}  // namespace

void KnownValues::add(const KnownValues& other) {
  std::vector<uint32_t> all;
  std::ranges::set_union(keys, other.keys, std::back_inserter(all));
  ceiling = std::min({ceiling, other.ceiling, all.size() > kMaxKept ? all[kMaxKept - 1] : UINT32_MAX});
  keys.assign(all.begin(), std::ranges::upper_bound(all, ceiling));
}

double Periods::of(double value) const { return is_key ? value : std::floor(value / length); }

size_t DataProfile::kept_values(size_t inputs) { return fit_cells(1U << 14, inputs, 8, 64); }

void DataProfile::blend(const DataProfile& update, double share) {
  if (share > 0.5) periods = update.periods;
  const size_t kept = kept_values(columns.size());
  for (size_t c = 0; c < columns.size(); ++c) blend_column(update.columns.at(c), share, kept, columns[c]);
  if (predictions && update.predictions) blend_column(*update.predictions, share, kept, *predictions);
}

double profiled_category(double hash) { return std::isnan(hash) ? hash : static_cast<uint32_t>(hash) | kSpellingBits; }

}  // namespace headrace
