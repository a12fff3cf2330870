#include "scan/grouped_rows.h"
#include <cstring>
#include "prep/binder.h"

namespace headrace {
namespace {

constexpr size_t kPiles = 64;
constexpr uint64_t kMaxStagingBytes = 16 * kMiB;
constexpr const char* kGroupingOwner = "grouping rows";

/// A record is this, the dense features, the slots, and then each sparse cell's size and values.
struct RecordHeader {
  uint64_t group;
  uint64_t bytes;
  float label;
  float weight;
};

struct PlacedRecord {
  uint64_t group;
  uint32_t draw;
  uint32_t offset;

  auto operator<=>(const PlacedRecord&) const = default;
};

RecordHeader header_at(const std::byte* record) {
  RecordHeader header{};
  std::memcpy(&header, record, sizeof(header));
  return header;
}

uint64_t record_bytes(const FeatureShape& shape, uint64_t values) {
  return sizeof(RecordHeader) + 4 * (shape.dense + shape.tables.size() + shape.sparse.size()) +
         values * sizeof(SparseValue);
}

uint64_t staging_bytes(const FeatureShape& shape, const GroupedRows::Sizes& sizes) {
  const uint64_t all = sizes.table_rows * record_bytes(shape, 0) + sizes.table_values * sizeof(SparseValue);
  return std::min(all, kMaxStagingBytes) + record_bytes(shape, sizes.max_row_values);
}

uint64_t segment_bytes(const FeatureShape& shape, const GroupedRows::Sizes& sizes) {
  return std::max(staging_bytes(shape, sizes) / kPiles, record_bytes(shape, sizes.max_row_values));
}

}  // namespace

/// Deals records into piles, through a buffer for each.
class GroupedRows::Dealer {
 public:
  struct OpenPile {
    Pile pile;
    size_t buffered = 0;
    uint64_t first_group = 0;
    bool has_one_group = true;
  };

  explicit Dealer(GroupedRows& owner) : owner_(owner), room_(owner.staging_.size() / kPiles) {}

  void add(size_t index, ByteView record) {
    OpenPile& open = piles[index];
    const uint64_t group = header_at(record.data()).group;
    if (open.pile.rows++ == 0) open.first_group = group;
    open.has_one_group &= group == open.first_group;
    open.pile.bytes += record.size();
    if (open.buffered + record.size() > room_) flush(index);
    if (record.size() > room_) return write(record, open.pile);
    std::memcpy(&owner_.staging_[index * room_ + open.buffered], record.data(), record.size());
    open.buffered += record.size();
  }

  void flush(size_t index) {
    const size_t bytes = std::exchange(piles[index].buffered, 0);
    if (bytes > 0) write(owner_.staging_.span().subspan(index * room_, bytes), piles[index].pile);
  }

  std::array<OpenPile, kPiles> piles;

 private:
  void write(ByteView bytes, Pile& pile) {
    owner_.context_.budget().grow(owner_.memory_, 2 * sizeof(Segment), kGroupingOwner);
    pile.segments.push_back({owner_.file_.append(bytes), bytes.size()});
  }

  GroupedRows& owner_;
  const size_t room_;
};

GroupedRows::GroupedRows(Context& context, FeatureShape shape, const Sizes& sizes)
    : context_(context),
      shape_(std::move(shape)),
      window_rows_(sizes.window_rows),
      memory_(context.budget().reserve(bytes(shape_, sizes), kGroupingOwner)),
      staging_(staging_bytes(shape_, sizes)),
      segment_(segment_bytes(shape_, sizes)),
      file_(context) {}

uint64_t GroupedRows::bytes(const FeatureShape& shape, const Sizes& sizes) {
  return staging_bytes(shape, sizes) + segment_bytes(shape, sizes) + sizes.window_rows * sizeof(PlacedRecord);
}

void GroupedRows::write_record(const Features& rows, size_t row, std::span<std::byte> record) const {
  std::byte* next = record.data();
  const auto put = [&](const auto& value) {
    std::memcpy(next, &value, sizeof(value));
    next += sizeof(value);
  };
  put(RecordHeader{key_bits(rows, shape_.tables.size(), 0, row), record.size(), rows.labels[row], rows.weights[row]});
  for (size_t c = 0; c < shape_.dense; ++c) put(rows.dense_column(c)[row]);
  for (size_t t = 0; t < shape_.tables.size(); ++t) put(rows.slot_column(t)[row]);
  for (size_t s = 0; s < shape_.sparse.size(); ++s) {
    const SparseCell cell = rows.sparse_column(s)[row];
    put(static_cast<uint32_t>(cell.size()));
    for (const SparseValue& item : cell) put(item);
  }
}

void GroupedRows::read_record(const std::byte* record, const Features& out, size_t row) const {
  const auto get = [&](auto& value) {
    std::memcpy(&value, record, sizeof(value));
    record += sizeof(value);
  };
  RecordHeader header{};
  get(header);
  out.labels[row] = header.label;
  out.weights[row] = header.weight;
  for (size_t c = 0; c < shape_.dense; ++c) get(out.dense_column(c)[row]);
  for (size_t t = 0; t < shape_.tables.size(); ++t) get(out.slot_column(t)[row]);
  for (size_t s = 0; s < shape_.sparse.size(); ++s) {
    uint32_t size = 0;
    get(size);
    out.sparse_column(s)[row] = {reinterpret_cast<const SparseValue*>(record), size};
    record += size * sizeof(SparseValue);
  }
}

std::vector<GroupedRows::Pile> GroupedRows::gather(const std::function<void(const WindowVisitor&)>& read) {
  Dealer dealer(*this);
  read([&](const Features& rows) {
    context_.timed("scan", [&] {
      for (size_t row = 0; row < rows.rows; ++row) {
        const auto record = segment_.span().first(record_bytes(shape_, rows.sparse_values(row, shape_.sparse.size())));
        write_record(rows, row, record);
        dealer.add(combine(0, header_at(record.data()).group) % kPiles, record);
      }
    });
  });
  std::vector<Pile> windows;
  context_.timed("scan", [&] { settle(dealer, 1, windows); });
  return windows;
}

// NOLINTNEXTLINE(misc-no-recursion): each level divides the rows by the number of piles.
void GroupedRows::settle(Dealer& dealer, uint64_t depth, std::vector<Pile>& windows) {
  const auto fits = [&](uint64_t rows, uint64_t bytes) { return rows <= window_rows_ && bytes <= staging_.size(); };
  for (size_t index = 0; index < kPiles; ++index) dealer.flush(index);
  for (Dealer::OpenPile& open : dealer.piles) {
    const Pile pile = std::move(open.pile);
    if (pile.rows == 0) continue;
    if (fits(pile.rows, pile.bytes)) {
      if (windows.empty() || !fits(windows.back().rows + pile.rows, windows.back().bytes + pile.bytes))
        windows.emplace_back();
      Pile& window = windows.back();
      window.segments.insert(window.segments.end(), pile.segments.begin(), pile.segments.end());
      window.rows += pile.rows;
      window.bytes += pile.bytes;
      continue;
    }
    Dealer finer(*this);
    uint64_t dealt = 0;
    for (const auto [address, bytes] : pile.segments) {
      context_.check_cancelled();
      file_.read(address, segment_.span().first(bytes));
      for (size_t offset = 0; offset < bytes; ++dealt) {
        const RecordHeader header = header_at(&segment_[offset]);
        finer.add(combine(depth, open.has_one_group ? dealt : header.group) % kPiles,
                  segment_.span().subspan(offset, header.bytes));
        offset += header.bytes;
      }
    }
    settle(finer, depth + 1, windows);
  }
}

void GroupedRows::load(const Pile& pile, uint64_t seed, const Features& out) {
  constexpr size_t kTaskRows = 1024;
  size_t filled = 0;
  for (const auto [address, bytes] : pile.segments) {
    file_.read(address, staging_.span().subspan(filled, bytes));
    filled += bytes;
  }
  std::vector<PlacedRecord> records;
  records.reserve(pile.rows);
  for (size_t offset = 0; offset < filled; offset += header_at(&staging_[offset]).bytes) {
    records.push_back({combine(seed, header_at(&staging_[offset]).group), static_cast<uint32_t>(combine(seed, offset)),
                       static_cast<uint32_t>(offset)});
  }
  std::ranges::sort(records);

  std::fill_n(out.list_starts, records.size(), 0.0F);
  for (size_t first = 0, rows = 0; first < records.size(); first += rows) {
    for (rows = 1; first + rows < records.size() && records[first + rows].group == records[first].group;) ++rows;
    const size_t lists = (rows + kMaxListRows - 1) / kMaxListRows;
    for (size_t list = 0; list < lists; ++list) out.list_starts[first + rows * list / lists] = 1;
  }
  context_.pool().for_each(
      (records.size() + kTaskRows - 1) / kTaskRows, context_.pool().size(), [&](size_t task, unsigned) {
        for (size_t row = task * kTaskRows; row < std::min(records.size(), (task + 1) * kTaskRows); ++row)
          read_record(&staging_[records[row].offset], out, row);
      });
}

}  // namespace headrace
