// Turns a table's rows into a cached list of edges between numbered nodes.
#pragma once

#include "analyze/graph/node_numbers.h"
#include "scan/block_source.h"

namespace headrace {

/// Nodes are numbered in the order of their ids.
struct Edge {
  uint32_t from;
  uint32_t to;
};

struct EdgeRequest {
  IdColumns from;
  IdColumns to;
  std::optional<size_t> weight;
  bool ids_are_text = false;    ///< Treats IDs as text even if they all look like integers.
  uint64_t bytes_per_node = 0;  ///< The memory per node that the chosen measure will need.
};

/// A graph's edges, stored in the cache. If the entry is damaged, reading discards it and throws Corrupt, so that the
/// next EdgeList rebuilds it.
class EdgeList {
 public:
  /// Receives a chunk of edges. `weights` is null if the graph is unweighted.
  using Visitor = std::function<void(std::span<const Edge>, const double* weights, unsigned worker)>;
  /// The memory that a thread needs for reading edges.
  static constexpr uint64_t kReaderBytes = 2 * kMiB;

  /// Throws an Error, before numbering the nodes, if they will not fit in the budget.
  EdgeList(BlockSource& source, const EdgeRequest& request);

  [[nodiscard]] size_t nodes() const { return head_.nodes; }
  [[nodiscard]] uint64_t edges() const { return head_.edges; }
  [[nodiscard]] bool has_weights() const { return head_.has_weights; }
  /// Returns the number of rows that lack a node or a weight.
  [[nodiscard]] uint64_t skipped_rows() const { return head_.skipped_rows; }
  [[nodiscard]] const std::vector<std::pair<uint64_t, uint64_t>>& partitions_with_bad_rows() const {
    return head_.with_bad_rows;
  }
  [[nodiscard]] Context& context() const { return context_; }

  /// Visits all edges. If `threads` is 1, they come in row order, and `visit` may use the thread pool.
  void for_each(unsigned threads, const Visitor& visit) const;
  [[nodiscard]] uint64_t id_bytes() const { return head_.nodes * sizeof(int64_t) + head_.text_bytes; }
  [[nodiscard]] NodeIds ids() const;

 private:
  /// The last chunk of the cache entry. It follows the chunks of edges, of the IDs' numbers, and of the IDs' texts.
  struct Head {
    uint64_t nodes = 0;
    uint64_t edges = 0;
    uint64_t edge_chunks = 0;
    uint64_t text_bytes = 0;
    uint64_t skipped_rows = 0;
    bool has_weights = false;
    bool are_text = false;
    std::vector<std::pair<uint64_t, uint64_t>> with_bad_rows;

    void fields(auto& archive) {
      archive(nodes, edges, edge_chunks, text_bytes, skipped_rows, has_weights, are_text, with_bad_rows);
    }
  };

  void build(BlockSource& source, const EdgeRequest& request, const EntryId& id);
  [[nodiscard]] ByteView chunk(size_t number, Bytes& buffer) const;

  Context& context_;
  Store& store_;
  EntryHandle entry_;
  Head head_;
};

}  // namespace headrace
