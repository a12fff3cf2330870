#include "gpu/feed.h"

#include "kernels/block_codec.h"

namespace headrace {
namespace {

/// A kernel has fewer than 2^31 indices.
constexpr size_t kMaxShippedCells = size_t{1} << 30;

constexpr size_t padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

size_t value_count(const ColumnView& column, size_t rows) {
  return column.encoding == Encoding::kSparse ? column.words()[rows] : 0;
}

}  // namespace

Feed::Feed(Context& context, Gpu& gpu, const Transforms& transforms, const Schema& schema, const LabelBinding& labels,
           size_t rows, size_t sparse_values)
    : context_(context), gpu_(gpu), arrays_(gpu_), values_(arrays_.zeros<SparseValue>(sparse_values)) {
  const FeatureShape shape = transforms.shape();
  const size_t stride = (rows + 63) / 64 * 64;
  bind_.out = {rows,
               stride,
               arrays_.zeros<float>(std::max<size_t>(shape.dense, 1) * stride),
               arrays_.zeros<uint32_t>(std::max<size_t>(shape.tables.size(), 1) * stride),
               arrays_.zeros<SparseCell>(std::max<size_t>(shape.sparse.size(), 1) * stride),
               arrays_.zeros<float>(stride),
               arrays_.zeros<float>(stride)};
  plan_steps(transforms, schema, labels);
  std::vector<std::string> names;
  for (const size_t column : columns_) names.push_back(schema[column].name);
  columns_digest_ = digest_of(names);
}

uint32_t Feed::column_for(const Schema& schema, const std::string& name) {
  const std::optional<size_t> place = find_column(schema, name);
  if (!place) return BindStep::kNoColumn;
  const size_t index = std::ranges::find(columns_, *place) - columns_.begin();
  if (index == columns_.size()) columns_.push_back(*place);
  return static_cast<uint32_t>(index);
}

void Feed::plan_steps(const Transforms& transforms, const Schema& schema, const LabelBinding& labels) {
  using Kind = BindStep::Kind;
  std::vector<BindStep> steps;
  const auto add = [&](Kind kind, uint32_t input, uint32_t out) -> BindStep& {
    BindStep& step = steps.emplace_back(BindStep{kind, column_for(schema, transforms.inputs[input].name), out});
    const InputRule& rule = transforms.rule(input);
    step.rule = rule.view();
    step.rule.stand_ins = arrays_.copy_of(rule.stand_ins);
    step.rule.kept_spellings = arrays_.copy_of(rule.kept_spellings);
    return step;
  };
  const auto add_slots = [&](Kind kind, const auto& feature, uint32_t out) -> BindStep& {
    BindStep& step = add(kind, feature.input, out);
    step.slots = feature.slots;
    step.vocabulary = feature.vocabulary.view(transforms.rule(feature.input).ignored_bits);
    step.vocabulary.keys = arrays_.copy_of(feature.vocabulary.keys);
    step.vocabulary.seeds = arrays_.copy_of(feature.vocabulary.seeds);
    return step;
  };
  for (uint32_t out = 0; const NumberFeature& feature : transforms.numbers) {
    BindStep& step = add(Kind::kNumber, feature.input, std::exchange(out, out + feature.width()));
    step.scale = feature.scale;
    step.flags_missing = feature.flags_missing;
  }
  for (uint32_t out = 0; const CategoryFeature& feature : transforms.categories)
    add_slots(Kind::kCategory, feature, out++).part = feature.part;
  for (uint32_t out = 0; const SparseFeature& feature : transforms.sparse)
    add_slots(Kind::kSparse, feature, out++).scales = arrays_.copy_of(feature.scales);

  steps.push_back({Kind::kLabels});
  LabelRule& rule = bind_.labels;
  rule.weight_unit = labels.weight_unit;
  if (!labels.weight.empty()) rule.weight_column = column_for(schema, labels.weight);
  if (!labels.exposure.empty()) rule.exposure_column = column_for(schema, labels.exposure);
  rule.exposure_power = static_cast<float>(labels.exposure_power);
  if (const Target* target = labels.target; target != nullptr && target->is_supervised()) {
    steps.back().column = column_for(schema, target->column.name);
    const LabelCoder coder(*target, labels.aliases);
    rule.classes = arrays_.copy_of(coder.classes());
    rule.class_count = static_cast<uint32_t>(coder.classes().size());
    rule.class_weights = arrays_.copy_of(labels.class_weights);
    rule.mean = target->mean;
    rule.scale = target->scale;
  }
  bind_.steps = arrays_.copy_of(steps);
  bind_.step_count = static_cast<uint32_t>(steps.size());
}

size_t Feed::order_bytes(const Parcel& parcel) {
  return sizeof(BlockOrder) + padded(parcel.starts.size_bytes()) +
         (parcel.takes_all ? 0 : padded(parcel.rows * sizeof(uint16_t)));
}

size_t Feed::block_bytes(const Parcel& parcel) const {
  return padded(parcel.stored_bytes) + columns_.size() * sizeof(SentColumn);
}

void Feed::load(std::span<const Parcel> parcels, size_t granule, const Supplier& supplier) {
  bind_.granule = static_cast<uint32_t>(granule);
  const size_t max_parcels = std::max<size_t>(kMaxShippedCells / kMaxBlockRows / bind_.step_count, 1);
  for (size_t first = 0, end = 0; first < parcels.size(); first = end) {
    size_t bytes = 0;
    for (; end < parcels.size() && end - first < max_parcels; ++end) {
      const size_t more = order_bytes(parcels[end]) + block_bytes(parcels[end]);
      if (end > first && bytes + more > kStageBytes) break;
      bytes += more;
    }
    if (!ship(parcels.subspan(first, end - first), first, bytes, supplier)) return;
  }
}

Feed::Stage& Feed::next_stage(size_t bytes) {
  Stage& stage = stages_.at(shipments_++ % stages_.size());
  gpu_.device().finish(stage.sent);
  if (bytes <= stage.bytes) return stage;
  stage.host.reset();
  stage.device.reset();
  stage.memory = {};
  stage.bytes = 0;
  const size_t size = std::max(std::min(2 * bytes, kStageBytes), bytes);
  stage.memory = context_.budget().reserve(size, "copying to the GPU");
  stage.host = gpu_.pin(size);
  stage.device = gpu_.pool().allocate(size, Stream::kCopy);
  stage.bytes = size;
  return stage;
}

std::span<std::byte> Feed::pack(const Block& block, const Stage& stage, std::atomic<size_t>& end) const {
  size_t bytes = columns_.size() * sizeof(SentColumn);
  for (const size_t index : columns_) {
    const ColumnView& column = block.columns[index];
    bytes += padded(cell_bytes(column.encoding, block.rows)) + value_count(column, block.rows) * sizeof(SparseValue);
  }
  std::byte* start = stage.host.get() + end.fetch_add(bytes);
  auto at = static_cast<uint32_t>(columns_.size() * sizeof(SentColumn));
  const auto append = [&](const void* data, size_t size) {
    std::copy_n(static_cast<const std::byte*>(data), size, start + at);
    return std::exchange(at, at + padded(size));
  };
  uint32_t values = 0;
  for (size_t c = 0; c < columns_.size(); ++c) {
    const ColumnView& column = block.columns[columns_[c]];
    const size_t count = value_count(column, block.rows);
    const uint32_t cells_at = append(column.data, cell_bytes(column.encoding, block.rows));
    const uint32_t values_at = append(column.values, count * sizeof(SparseValue));
    reinterpret_cast<SentColumn*>(start)[c] = {column.base, cells_at, values_at, values, column.encoding};
    values += static_cast<uint32_t>(count);
  }
  return {start, bytes};
}

// A stage holds the orders, then each order's starts and rows, and then the blocks that the tier lacks.
bool Feed::ship(std::span<const Parcel> parcels, size_t first, size_t bytes, const Supplier& supplier) {
  Stage& stage = next_stage(bytes);  // This may evict, so it comes before any block is looked up.
  const auto on_device = [&](const std::byte* staged) { return stage.device.get() + (staged - stage.host.get()); };
  const auto key_of = [&](const Parcel& parcel) {
    return BlockTier::Key({parcel.key.first.high ^ columns_digest_.high, parcel.key.first.low ^ columns_digest_.low},
                          parcel.key.second);
  };
  const std::span orders(reinterpret_cast<BlockOrder*>(stage.host.get()), parcels.size());
  std::vector<std::byte*> lists{stage.host.get() + orders.size_bytes()};
  bind_.max_rows = 0;
  for (size_t i = 0; i < parcels.size(); ++i) {
    orders[i] = {gpu_.tier().find(key_of(parcels[i])), nullptr, reinterpret_cast<uint32_t*>(on_device(lists[i])),
                 values_ + parcels[i].first_value, parcels[i].rows};
    lists.push_back(lists[i] + order_bytes(parcels[i]) - sizeof(BlockOrder));
    bind_.max_rows = std::max(bind_.max_rows, parcels[i].rows);
  }

  const size_t head_bytes = lists.back() - stage.host.get();
  std::atomic<size_t> end = head_bytes;
  std::atomic<bool> is_whole = true;
  std::vector<std::span<std::byte>> packed(parcels.size());
  context_.pool().for_each(parcels.size(), supplier.prepare_workers(parcels.size()), [&](size_t i, unsigned worker) {
    std::ranges::copy(std::as_bytes(parcels[i].starts), lists[i]);
    if (std::byte* rows = lists[i] + padded(parcels[i].starts.size_bytes()); !parcels[i].takes_all) {
      std::ranges::copy(std::as_bytes(supplier.rows(first + i, worker)), rows);
      orders[i].rows = reinterpret_cast<uint16_t*>(on_device(rows));
    }
    if (orders[i].block != nullptr) return;
    const Block* block = supplier.block(first + i, worker);
    if (block == nullptr) {
      is_whole = false;
    } else {
      packed[i] = pack(*block, stage, end);
    }
  });
  if (!is_whole) return false;

  context_.timed("copy", [&] {
    Device& device = gpu_.device();
    device.wait(Stream::kCopy, stage.bound);
    std::vector<std::span<std::byte>> passing;
    bool has_admitted = false;
    for (size_t i = 0; i < parcels.size(); ++i) {
      if (orders[i].block != nullptr) continue;
      std::byte* kept = gpu_.tier().admit(key_of(parcels[i]), packed[i].size());
      if (kept != nullptr) {
        orders[i].block = kept;
        has_admitted = true;
        gpu_.send(kept, packed[i].data(), packed[i].size());
      } else {
        orders[i].block = on_device(packed[i].data());
        passing.push_back(packed[i]);
      }
    }
    if (!has_admitted) passing.clear();  // The whole stage then goes in one copy.
    passing.emplace_back(stage.host.get(), has_admitted ? head_bytes : end.load());
    for (const std::span<std::byte> part : passing) gpu_.send(on_device(part.data()), part.data(), part.size());
    stage.sent = device.mark(Stream::kCopy);

    device.wait(Stream::kCompute, stage.sent);
    bind_.orders = reinterpret_cast<const BlockOrder*>(stage.device.get());
    gpu_.run(parcels.size() * bind_.step_count * bind_.max_rows, bind_);
    stage.bound = device.mark(Stream::kCompute);
  });
  return true;
}

}  // namespace headrace
