#include "migration/model_file.h"
#include "migration/old_types.h"
#include "model/model_spec.h"

namespace headrace::migration {
namespace {

struct OldRecord {
  std::vector<OldColumn> schema;
  TrainingRecord rest;

  void fields(auto& archive) {
    SplitRule& split = rest.split;
    RetiredProfile profile;
    archive(rest.options, rest.rows, rest.updates, rest.files, schema, split.target, split.weight, split.test_share,
            split.by_position, split.validates_by_position, split.cuts, rest.metrics, rest.baseline, rest.importance,
            profile, rest.row_fingerprints);
  }
};

struct OldConventions {
  ValueConventions rest;

  void fields(auto& archive) { archive(rest.has_nulls, rest.nulls, rest.decimal, rest.thousands, rest.date_order); }
};

/// A section is a part without a version.
Parts read_sections(ByteView body) {
  Parts sections;
  for (ArchiveReader reader(body); !reader.done();) {
    std::string name;
    uint64_t size = 0;
    reader(name, size);
    sections.add_view(name, reader.take(size));
  }
  return sections;
}

/// The rules by which that release read these columns.
RulesByColumn rules_of(const std::vector<OldColumn>& columns, const Parts& sections) {
  std::optional<std::vector<std::string>> vectors;
  sections.read_if_present("vectors", vectors);
  RulesByColumn rules;
  for (const OldColumn& column : columns) {
    if (column.type == ColumnType::kList && !vectors) continue;  // Each file then shows what its lists are.
    CellRules& rule = rules[column.name];
    rule.is_format_2 = true;
    if (column.na_is_value) rule.value_words = kWordNa;
    if (vectors && std::ranges::count(*vectors, column.name) > 0) rule.list_role = ListRole::kVector;
  }
  return rules;
}

void add_spec_parts(const Parts& sections, Parts& parts) {
  auto [inputs, transforms] = sections.value<OldTransforms>("transforms");
  transforms.inputs = upgraded(inputs);
  parts.add_value("transforms", transforms);

  auto [target_column, target] = sections.value<OldTarget>("target");
  target.column = target_column.upgraded();
  parts.add_value("target", target);
  parts.add_value("loss", default_loss(target.task));

  auto [columns, record] = sections.value<OldRecord>("record");
  record.schema = upgraded(columns);
  parts.add_value("record", record);

  columns.insert(columns.end(), inputs.begin(), inputs.end());
  columns.push_back(target_column);
  ValueConventions conventions = sections.value<OldConventions>("conventions").rest;
  conventions.rules = rules_of(columns, sections);
  parts.add_value("conventions", conventions);

  std::optional<double> threshold;
  if (sections.contains("threshold")) threshold = sections.value<double>("threshold");
  parts.add_value("threshold", threshold);
  for (const char* unchanged : {"labels", "weight_column", "query", "vocabularies"}) {
    if (sections.contains(unchanged)) parts.add_view(unchanged, sections.at(unchanged).bytes);
  }
}

/// The parameters were in a section that had the learner's name, and a list of sizes had a meaning for each learner.
void add_parameter_parts(const Parts& sections, Parts& parts) {
  static const std::map<std::string, std::string> kPartOfLearner{
      {"linear", "weights"}, {"trees", "forest"}, {"mlp", "weights"}, {"kmeans", "centres"}, {"pca", "components"}};
  const auto found =
      std::ranges::find_if(kPartOfLearner, [&](const auto& item) { return sections.contains(item.first); });
  expect_intact(found != kPartOfLearner.end(), "it lacks its weights");
  const auto& [learner, part] = *found;
  parts.add_value("learner", learner);
  parts.add_view(part, sections.at(learner).bytes);
  parts.add_view("optimizer_state", sections.at("evidence").bytes);
  if (learner != "mlp") return;
  const auto sizes = sections.value<std::vector<uint32_t>>("sizes");
  expect_intact(!sizes.empty(), "it lacks its layers");
  parts.add_bytes("architecture", serialise(sizes[0], std::vector(sizes.begin() + 1, sizes.end())));
}

}  // namespace

Parts model_parts(ByteView body) {
  const Parts sections = read_sections(body);
  Parts parts;
  add_spec_parts(sections, parts);
  add_parameter_parts(sections, parts);
  return parts;
}

}  // namespace headrace::migration
