#include <numeric>

#include "analyze/graph/graph_measures.h"
#include "commands/make_command.h"
#include "io/output/arrays.h"
#include "job/analysis_job.h"
#include "job/id_table.h"

namespace headrace {
namespace {

constexpr size_t kWrittenRows = 1U << 13;

/// What is known of each node, in scratch space until it is written.
class NodeTable {
 public:
  enum class Kind : uint8_t { kCount, kNumber, kNode };

  explicit NodeTable(Context& context) : context_(context), scratch_(context) {}

  void add(std::string name, Kind kind, const NodeValues& values) {
    columns_.push_back({std::move(name), kind, scratch_.append(std::as_bytes(values.span()))});
  }

  void write(AnalysisJob& job, const GraphOptions& options, const NodeIds& ids, GraphResult& result) const {
    const auto id_type = ids.are_text ? arrow::utf8() : arrow::int64();
    arrow::FieldVector fields{arrow::field("node", id_type)};
    for (const auto& [name, kind, address] : columns_)
      fields.push_back(arrow::field(name, kind == Kind::kNode    ? id_type
                                          : kind == Kind::kCount ? arrow::int64()
                                                                 : arrow::float64()));
    for (const auto& field : fields) result.columns.push_back(field->name());
    const std::unique_ptr<TableWriter> writer = job.writer(options, arrow::schema(fields));
    context_.begin("writing", static_cast<double>(ids.numbers.size()));
    // Any column of nodes may repeat the longest id in every row.
    uint64_t longest_id = 0;
    for (size_t node = 0; ids.are_text && node < ids.numbers.size(); ++node)
      longest_id = std::max<uint64_t>(longest_id, ids.text(node).size());
    const uint64_t id_columns = 1 + std::ranges::count(columns_, Kind::kNode, &Stored::kind);
    const uint64_t row_bytes = id_columns * longest_id + fields.size() * sizeof(double);
    const size_t step = std::clamp<size_t>(kBatchBytes / row_bytes, 1, kWrittenRows);
    const Reservation memory =
        context_.budget().reserve(kKeptCopies * std::min(step, ids.numbers.size()) * row_bytes, "writing the rows");
    for (size_t first = 0; first < ids.numbers.size(); first += step) {
      std::vector<double> values(std::min(step, ids.numbers.size() - first));
      const auto value = [&](size_t r) { return values[r]; };
      const auto nodes = [&](auto node) {
        return ids.are_text ? array_from<arrow::StringBuilder>(
                                  values.size(), [&](size_t r) { return std::optional(ids.text(node(r))); })
                            : array_from<arrow::Int64Builder>(
                                  values.size(), [&](size_t r) { return std::optional(ids.numbers[node(r)]); });
      };
      std::vector arrays{nodes([&](size_t r) { return first + r; })};
      for (const auto& [name, kind, address] : columns_) {
        scratch_.read(address + first * sizeof(double), std::as_writable_bytes(std::span(values)));
        arrays.push_back(kind == Kind::kNode    ? nodes([&](size_t r) { return static_cast<size_t>(values[r]); })
                         : kind == Kind::kCount ? number_array<arrow::Int64Builder>(values.size(), value)
                                                : number_array(values.size(), value));
      }
      writer->write(writer->encode(std::move(arrays)));
      context_.advance(static_cast<double>(values.size()), values.size());
    }
    writer->commit();
  }

 private:
  struct Stored {
    std::string name;
    Kind kind;
    uint64_t address;
  };

  Context& context_;
  ScratchFile scratch_;
  std::vector<Stored> columns_;
};

/// Works out the measures, and notes what they say of the whole graph.
class Surveyor {
 public:
  using enum NodeTable::Kind;

  Surveyor(const EdgeList& edges, const GraphOptions& options, NodeTable& table, Metrics& facts)
      : edges_(edges), options_(options), table_(table), facts_(facts) {}

  void add(GraphMeasure measure, uint32_t start) {
    switch (measure) {
      case GraphMeasure::kDegree: add_degrees(); break;
      case GraphMeasure::kPagerank: {
        const IterationResult ranks = pagerank(edges_, options_);
        facts_.emplace_back("pagerank_iterations", ranks.iterations);
        table_.add("pagerank", kNumber, ranks.values);
        break;
      }
      case GraphMeasure::kComponents: add_groups("component", "components", components(edges_)); break;
      case GraphMeasure::kTriangles: {
        const NodeValues counts = triangles(edges_);
        facts_.emplace_back("triangles", std::reduce(counts.span().begin(), counts.span().end()) / 3);
        table_.add("triangles", kCount, counts);
        break;
      }
      case GraphMeasure::kCores: {
        const NodeValues cores = core_numbers(edges_);
        facts_.emplace_back("largest_core", std::ranges::max(cores.span()));
        table_.add("core", kCount, cores);
        break;
      }
      case GraphMeasure::kCommunities:
        add_groups("community", "communities", communities(edges_, options_.iterations).values);
        break;
      case GraphMeasure::kBfs:
        add_distances("bfs", kCount, distances(edges_, start, options_.is_undirected, false));
        break;
      case GraphMeasure::kPaths:
        add_distances("distance", kNumber, distances(edges_, start, options_.is_undirected, edges_.has_weights()));
        break;
    }
  }

 private:
  void add_degrees() {
    for (const bool weighs : {false, true}) {
      for (const auto& [name, ends] :
           {std::pair("in_degree", Ends::kIn), {"out_degree", Ends::kOut}, {"degree", Ends::kBoth}}) {
        if ((ends == Ends::kBoth) == options_.is_undirected && (!weighs || edges_.has_weights()))
          table_.add(std::string(weighs ? "weighted_" : "") + name, weighs ? kNumber : kCount,
                     degrees(edges_, ends, weighs));
      }
    }
  }

  void add_groups(const std::string& name, const char* plural_name, const NodeValues& groups) {
    Pages<uint32_t> sizes(groups.size());
    for (const double group : groups.span()) ++sizes[static_cast<size_t>(group)];
    facts_.emplace_back(plural_name, std::ranges::count_if(sizes.span(), std::identity()));
    facts_.emplace_back("largest_" + name, std::ranges::max(sizes.span()));
    table_.add(name, kNode, groups);
  }

  void add_distances(const char* name, NodeTable::Kind kind, const NodeValues& found) {
    if (std::ranges::count(facts_, "reached", &Metrics::value_type::first) == 0)
      facts_.emplace_back("reached",
                          std::ranges::count_if(found.span(), [](double distance) { return distance >= 0; }));
    table_.add(name, kind, found);
  }

  const EdgeList& edges_;
  const GraphOptions& options_;
  NodeTable& table_;
  Metrics& facts_;
};

std::vector<GraphMeasure> measures_of(const GraphOptions& options) {
  using enum GraphMeasure;
  std::vector<GraphMeasure> measures;
  for (const GraphMeasure measure :
       options.measures.empty() ? std::vector{kDegree, kPagerank, kComponents} : options.measures) {
    if (std::ranges::count(measures, measure) == 0) measures.push_back(measure);
  }
  if (const bool needs_start = std::ranges::max(measures) >= kBfs; needs_start != options.start.has_value()) {
    throw Error(ErrorKind::kUsage, needs_start ? "missing_option" : "bad_option",
                needs_start ? "bfs and paths need a node to start from" : "[--start] is only for bfs and paths"_msg,
                needs_start ? "Pass [--start NODE]."_msg : "Add one of them to [--compute]."_msg);
  }
  return measures;
}

void survey(AnalysisJob& job, BlockSource& source, const EdgeRequest& request, const GraphOptions& options,
            GraphResult& result) {
  Context& context = job.context();
  const EdgeList edges(source, request);
  const auto with_ids = [&](const auto& use) {
    const Reservation memory = context.budget().reserve(edges.id_bytes(), "the nodes' ids");
    return use(edges.ids());
  };
  const std::optional<uint32_t> start =
      options.start ? with_ids([&](const NodeIds& ids) { return ids.find(trim(*options.start)); }) : 0;
  if (!start)
    throw Error(ErrorKind::kUsage, "unknown_node",
                formatted("[--start]: no edge has the node {}"_msg, quote(*options.start)),
                "Give an id as the data has it.");
  NodeTable table(context);
  result = {};
  for (const GraphMeasure measure : measures_of(options)) {
    const char* stage = kGraphMeasureNames.at(static_cast<size_t>(measure));
    const Reservation memory =
        context.budget().reserve(edges.nodes() * bytes_per_node(measure) + 4 * EdgeList::kReaderBytes, stage);
    context.begin(stage, 1);
    context.timed(stage, [&] { Surveyor(edges, options, table, result.facts).add(measure, *start); });
  }
  with_ids([&](const NodeIds& ids) { context.timed("save", [&] { table.write(job, options, ids, result); }); });
  for (const auto& [file, partition] : edges.partitions_with_bad_rows())
    job.bad_rows().append_from(job.table(), {{file, {partition}}});
  result.nodes = edges.nodes();
  result.rows = result.edges = edges.edges();
  result.skipped_rows = edges.skipped_rows();
  if (edges.skipped_rows() > 0)
    context.warn("skipped_rows", formatted("skipped {} with no node{}", plural(edges.skipped_rows(), "row"),
                                           request.weight ? " or no weight" : ""));
}

GraphResult run_graph(const GraphOptions& options, const Observer& observer) {
  EdgeRequest request;
  for (const GraphMeasure measure : measures_of(options))
    request.bytes_per_node = std::max(request.bytes_per_node, bytes_per_node(measure));
  std::vector<std::string> ends;
  AnalysisJob job("graph", options, options.output, "", observer, [&](const Schema& all) {
    for (const auto& [option, name] : {std::pair("[--source]"_msg, options.source), {"[--dest]"_msg, options.dest}}) {
      if (name.empty())
        throw Error(ErrorKind::kUsage, "missing_option",
                    "[--source] and [--dest] are needed: they name the ends of each edge"_msg,
                    formatted("The columns are {}.", quote_list(column_names(all), 20)));
      ends.push_back(all[require_column(all, name, option)].name);
    }
    if (options.weight.empty()) return std::vector<std::string>();
    const Column& weight = all[require_column(all, options.weight, "[--weight]"_msg)];
    if (weight.type > ColumnType::kFloat)
      throw Error(ErrorKind::kUsage, "bad_option",
                  formatted("[--weight]: {} is not a column of numbers"_msg, quote(weight.name)),
                  "Name a column that holds each edge's weight.");
    request.weight = 0;
    return std::vector{weight.name};
  });
  const IdTable table(job.table(), ends, true);
  request.from = table.id(0);
  request.to = table.id(1);
  for (const auto& field : job.table().kept_fields(ends))
    request.ids_are_text |= !arrow::is_numeric(field->type()->id()) && field->type()->id() != arrow::Type::NA &&
                            field->type()->id() != arrow::Type::DICTIONARY;
  BlockSource source = job.source(table);
  GraphResult result;
  with_repairs([&] { survey(job, source, request, options, result); });
  result.output = display_name(options.output);
  job.finish(source, result);
  return result;
}

void add_measures(OptionList& list, std::vector<GraphMeasure>& measures) {
  const auto add_item = [&](const std::string& item) {
    static const std::map<std::string, std::string> kAliases{{"degrees", "degree"}, {"component", "components"},
                                                             {"core", "cores"},     {"community", "communities"},
                                                             {"sssp", "paths"},     {"distance", "paths"}};
    const std::string name = kAliases.contains(lower(item)) ? kAliases.at(lower(item)) : item;
    const size_t index = choice_index("compute", name, {kGraphMeasureNames.begin(), kGraphMeasureNames.end()});
    measures.push_back(static_cast<GraphMeasure>(index));
  };
  const auto get = [&] {
    std::vector<std::string> names;
    for (const GraphMeasure measure : measures) names.emplace_back(kGraphMeasureNames.at(static_cast<size_t>(measure)));
    return value_text(names);
  };
  list.items("compute", "A,B",
             "Of degree, pagerank, components, triangles, cores, communities, bfs and paths. Default: the first three",
             add_item, get);
}

void add_graph_options(OptionList& list, GraphOptions& options) {
  add_data_argument(list, options.data);
  add_table_output(list, options.output, options.raw_csv);
  list.text("source", "COL", options.source, "The node that each edge leaves");
  list.text("dest", "COL", options.dest, "The node that it reaches");
  list.text("weight", "COL", options.weight, "Each edge's strength or, for paths, its length");
  list.flag("undirected", options.is_undirected, "Each row is an edge both ways");
  add_measures(list, options.measures);
  list.text("start", "NODE", options.start, "Where bfs and paths start").of_type(Option::Type::kLabel);
  list.number<double>("damping", "SHARE", options.damping, 0, 0.99, "PageRank's. Default: 0.85");
  list.number<uint32_t>("iterations", "N", options.iterations, 1, 100'000,
                        "Just this many, for pagerank and communities. Default: until they settle");
  add_query(list, options.query);
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

GraphResult measure_graph(const GraphOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_graph(options, observer); });
}

Command graph_command() {
  return make_command(
      {.name = "graph",
       .summary = "Measure each node of an edge list",
       .example = "headrace graph follows/ --source user --dest friend --compute degree,pagerank -o nodes.parquet"},
      add_graph_options, measure_graph);
}

}  // namespace headrace
