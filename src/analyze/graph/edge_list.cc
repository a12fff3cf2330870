#include "analyze/graph/edge_list.h"

#include "analyze/describe/value_counts.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

constexpr size_t kChunkEdges = 1U << 16;
constexpr size_t kChunkBytes = kMiB;
constexpr double kMaxNodes = 4e9;

struct Census {
  DistinctCounter nodes{1U << 14};
  uint64_t edges = 0;
  uint64_t skipped_rows = 0;
  uint64_t text_bytes = 0;
  uint64_t longest_text = 0;
};

/// Selects the rows of a block that have both nodes and, if one is required, a weight.
class EdgeRows {
 public:
  EdgeRows(const Kernels& kernels, const EdgeRequest& request) : request_(request), access_(kernels) {}

  RowList of(const Block& block, RowList rows) {
    weights = request_.weight ? access_.numbers(block.columns[*request_.weight], block.rows) : nullptr;
    rows_.assign(rows.begin(), rows.end());
    std::erase_if(rows_, [&](uint16_t row) {
      return request_.from.is_missing(block, row) || request_.to.is_missing(block, row) ||
             (weights != nullptr && std::isnan(weights[row]));
    });
    return rows_;
  }

  const double* weights = nullptr;  ///< Indexed by row of the block, including unselected rows.

 private:
  const EdgeRequest& request_;
  ColumnAccess access_;
  std::vector<uint16_t> rows_;
};

Census count_part(BlockSource& source, BlockSource::Part& part, const EdgeRequest& request) {
  Census census;
  EdgeRows edges(vector_kernels(), request);
  part.read([&](const Block& block, RowList rows) {
    const RowList whole = edges.of(block, rows);
    census.edges += whole.size();
    census.skipped_rows += rows.size() - whole.size();
    for (const uint16_t row : whole) {
      for (const IdColumns& end : {request.from, request.to}) {
        census.nodes.add(end.key(block, row));
        const size_t text_bytes = end.text(block, row).size();
        census.text_bytes += text_bytes;
        census.longest_text = std::max<uint64_t>(census.longest_text, text_bytes);
      }
      if (edges.weights == nullptr || edges.weights[row] >= 0) continue;
      const auto name = [&](const IdColumns& end) {
        return end.text(block, row).empty() ? std::to_string(static_cast<int64_t>(end.key(block, row)))
                                            : quote(end.text(block, row));
      };
      throw Error(
          ErrorKind::kData, "negative_weight",
          formatted("{}, column {}: the edge from {} to {} has the negative weight {}",
                    source.table().files()[part.file].name, quote(source.table().schema()[*request.weight].name),
                    name(request.from), name(request.to), format_number(edges.weights[row])),
          "Weights must be zero or more. Fix the cell, or leave out [--weight]."_msg);
    }
  });
  return census;
}

Census count_all(BlockSource& source, const EdgeRequest& request) {
  Census total;
  source.aggregate<Census>(
      "reading", 64 * kKiB, [&](BlockSource::Part& part) { return count_part(source, part, request); },
      [&](Census& part) {
        total.nodes.merge(part.nodes);
        total.edges += part.edges;
        total.skipped_rows += part.skipped_rows;
        total.text_bytes += part.text_bytes;
        total.longest_text = std::max(total.longest_text, part.longest_text);
      });
  return total;
}

Bytes serialise_edges(std::span<const Edge> edges, std::span<const double> weights) {
  ArchiveWriter writer;
  writer.append(std::as_bytes(edges));
  writer.append(std::as_bytes(weights));
  return writer.take();
}

}  // namespace

EdgeList::EdgeList(BlockSource& source, const EdgeRequest& request)
    : context_(source.context()), store_(source.store()) {
  const EntryId id{EntryKind::kBlocks, digest_of(std::string("graph"), source.key(), request.ids_are_text)};
  entry_ = store_.find(id, true);
  if (!entry_) build(source, request, id);
  Bytes buffer;
  head_ = deserialise<Head>(chunk(entry_->size() - 1, buffer));
  std::ignore = context_.budget().reserve(head_.nodes * request.bytes_per_node + head_.text_bytes,
                                          formatted("a graph of {}", plural(head_.nodes, "node")));
}

void EdgeList::build(BlockSource& source, const EdgeRequest& request, const EntryId& id) {
  const Census census = count_all(source, request);
  const double estimate = census.nodes.count();
  if (census.edges == 0 || estimate > kMaxNodes) {
    throw Error(ErrorKind::kData, census.edges == 0 ? "no_rows" : "too_many_nodes",
                census.edges == 0 ? "no row is an edge with both its nodes" : "the graph has over four billion nodes",
                "Check [--source], [--dest] and [--where]."_msg);
  }
  const auto max_nodes = static_cast<uint64_t>(estimate * (1 + census.nodes.error())) + 64;
  const uint64_t text_bytes =
      census.text_bytes / (2 * census.edges) + (census.text_bytes > 0 || request.ids_are_text ? 16 : 0);
  const std::string purpose = formatted("a graph of about {}", plural(std::llround(estimate), "node"));
  const uint64_t without_text =
      max_nodes * std::max(request.bytes_per_node, NodeNumbers::kBytesPerNode) + source.reader_bytes() + 16 * kMiB;
  // Rare nodes may have far longer names than the average edge has.
  context_.budget().expect_more(without_text + 3 * std::min(census.text_bytes, max_nodes * census.longest_text));
  std::ignore = context_.budget().reserve(without_text + 3 * max_nodes * text_bytes, purpose);

  NodeNumbers numbers(context_, max_nodes, purpose);
  ScratchFile scratch(context_);
  struct Piece {
    uint64_t address;
    size_t count;
  };
  std::vector<Piece> pieces;
  std::vector<Edge> edges;
  std::vector<double> weights;
  const auto flush = [&] {
    pieces.push_back({scratch.append(serialise_edges(edges, weights)), edges.size()});
    edges.clear();
    weights.clear();
  };
  EdgeRows rows(vector_kernels(), request);
  std::array<uint32_t, kMaxBlockRows> from{};
  std::array<uint32_t, kMaxBlockRows> to{};
  source.visit("numbering", [&](const Block& block, RowList taken) {
    const RowList whole = rows.of(block, taken);
    numbers.number(block, whole, request.from, from.data());
    numbers.number(block, whole, request.to, to.data());
    for (size_t r = 0; r < whole.size(); ++r) edges.push_back({from[r], to[r]});
    for (size_t r = 0; r < whole.size() && rows.weights != nullptr; ++r) weights.push_back(rows.weights[whole[r]]);
    if (edges.size() >= kChunkEdges) flush();
  });
  if (!edges.empty()) flush();

  context_.timed("number", [&] {
    const auto [ids, ranks] = numbers.sort(request.ids_are_text);
    Head head{ranks.size(),     census.edges,        pieces.size(),
              ids.texts.size(), census.skipped_rows, request.weight.has_value(),
              ids.are_text};
    for (const auto& [file, partitions] : source.partitions_with_bad_rows()) {
      for (const size_t partition : partitions) head.with_bad_rows.emplace_back(file, partition);
    }
    entry_ =
        store_.get_or_build(id, "graph of " + source.table().files()[0].name, Fallback::kJob, [&](EntryWriter& writer) {
          for (const auto& [address, count] : pieces) {
            edges.resize(count * (request.weight ? 2 : 1));  // A weight is the same size as an Edge.
            scratch.read(address, std::as_writable_bytes(std::span(edges)));
            for (Edge& edge : std::span(edges).first(count)) edge = {ranks[edge.from], ranks[edge.to]};
            writer.add(std::as_bytes(std::span(edges)));
            context_.check_cancelled();
          }
          for (const ByteView bytes : {std::as_bytes(std::span(ids.numbers)), std::as_bytes(std::span(ids.texts))}) {
            for (size_t done = 0; done < bytes.size(); done += kChunkBytes)
              writer.add(bytes.subspan(done, std::min(kChunkBytes, bytes.size() - done)));
          }
          writer.add(serialise(head));
        });
  });
}

ByteView EdgeList::chunk(size_t number, Bytes& buffer) const {
  try {
    return store_.read(*entry_, number, buffer);
  } catch (const Corrupt&) {
    store_.discard(entry_->id());
    throw;
  }
}

void EdgeList::for_each(unsigned threads, const Visitor& visit) const {
  std::vector<Bytes> buffers(threads);
  const auto read = [&](size_t number, unsigned worker) {
    const ByteView bytes = chunk(number, buffers[worker]);
    const size_t count = bytes.size() / sizeof(Edge) / (head_.has_weights ? 2 : 1);
    const auto* edges = reinterpret_cast<const Edge*>(bytes.data());
    visit({edges, count}, head_.has_weights ? reinterpret_cast<const double*>(edges + count) : nullptr, worker);
    context_.advance(0, count);
  };
  if (threads > 1) context_.pool().for_each(head_.edge_chunks, threads, read);
  for (size_t number = 0; threads == 1 && number < head_.edge_chunks; ++number) read(number, 0);
  store_.end_pass();
}

NodeIds EdgeList::ids() const {
  NodeIds ids{head_.are_text, std::vector<int64_t>(head_.nodes), std::string(head_.text_bytes, '\0')};
  Bytes buffer;
  size_t next = head_.edge_chunks;
  for (const std::span<std::byte> bytes :
       {std::as_writable_bytes(std::span(ids.numbers)), std::as_writable_bytes(std::span(ids.texts))}) {
    for (size_t done = 0; done < bytes.size(); done += kChunkBytes)
      std::ranges::copy(chunk(next++, buffer), &bytes[done]);
  }
  return ids;
}

}  // namespace headrace
