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
  bool ids_are_text = false;    ///< Even if they all look like integers.
  uint64_t bytes_per_node = 0;  ///< That the work to come will need.
};

/// A graph's edges with their nodes numbered, in the cache. Reading throws Corrupt, after which a new one is rebuilt.
class EdgeList {
 public:
  /// `weights` is null if there are none.
  using Visitor = std::function<void(std::span<const Edge>, const double* weights, unsigned worker)>;
  /// The memory that a thread needs for reading edges.
  static constexpr uint64_t kReaderBytes = 2 * kMiB;

  /// Before it numbers the nodes, it throws an Error if they will not fit in the budget.
  EdgeList(BlockSource& source, const EdgeRequest& request);

  [[nodiscard]] size_t nodes() const { return head_.nodes; }
  [[nodiscard]] uint64_t edges() const { return head_.edges; }
  [[nodiscard]] bool has_weights() const { return head_.has_weights; }
  /// The rows that lack a node or a weight.
  [[nodiscard]] uint64_t skipped_rows() const { return head_.skipped_rows; }
  [[nodiscard]] const std::vector<std::pair<uint64_t, uint64_t>>& partitions_with_bad_rows() const {
    return head_.with_bad_rows;
  }
  [[nodiscard]] Context& context() const { return context_; }

  /// On one thread, it goes in the order of the rows, and `visit` may use the thread pool.
  void for_each(unsigned threads, const Visitor& visit) const;
  [[nodiscard]] uint64_t id_bytes() const { return head_.nodes * sizeof(int64_t) + head_.text_bytes; }
  [[nodiscard]] NodeIds ids() const;

 private:
  /// The entry's last chunk. Before it come the edges, the ids' numbers, and their texts.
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
