#include "model/model_file.h"

#include "base/text.h"

namespace headrace {
namespace {

constexpr uint64_t kMagic = 0x0a1a'0a0d'4d52'4889ULL;  // "\x89HRM\r\n\x1a\n", which a transfer as text would alter.
constexpr uint32_t kVersion = 3;
constexpr size_t kPrefixBytes = sizeof(kMagic) + sizeof(kVersion);

using Sections = std::map<std::string, ByteView>;

Sections read_sections(ByteView body) {
  Sections sections;
  for (ArchiveReader reader(body); !reader.done();) {
    std::string name;
    uint64_t size = 0;
    reader(name, size);
    sections[name] = reader.take(size);
  }
  return sections;
}

ByteView required(const Sections& sections, const std::string& name) {
  const auto found = sections.find(name);
  expect_intact(found != sections.end(), "a section is missing");
  return found->second;
}

void validate(const Target& target) {
  const size_t classes = target.keys.size();
  const bool fits_task = target.task >= Task::kRegression ? classes == 0 && target.task <= Task::kProjection
                         : target.task == Task::kBinary   ? classes == 2
                                                          : target.task == Task::kMulticlass && classes >= 2;
  expect_intact(fits_task && classes <= kMaxClasses && target.shares.size() == classes &&
                    target.labels.size() == classes && target.column.type <= ColumnType::kString,
                "its target is inconsistent");
}

template <class Item>
std::vector<Item> items_of(ByteView bytes) {
  expect_intact(bytes.size() % sizeof(Item) == 0, "a section is cut short");
  std::vector<Item> items(bytes.size() / sizeof(Item));
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(items.data()));
  return items;
}

template <class T>
void read_optional(const Sections& sections, const std::string& name, T& value) {
  if (sections.contains(name)) value = deserialise<T>(sections.at(name));
}

Learned read_learned(const Sections& sections) {
  const auto name = std::ranges::find_if(kModelKindNames,
                                         [&](std::string_view kind) { return sections.contains(std::string(kind)); });
  expect_intact(name != kModelKindNames.end(), "a section is missing");
  Learned learned{static_cast<ModelKind>(name - kModelKindNames.begin())};
  read_optional(sections, "sizes", learned.sizes);
  read_optional(sections, "trees", learned.forest);
  if (learned.kind != ModelKind::kTrees) learned.weights = items_of<float>(sections.at(std::string(*name)));
  if (sections.contains("evidence")) learned.evidence = items_of<uint8_t>(sections.at("evidence"));
  return learned;
}

/// Checks that the parts fit each other.
void validate(const Model& model) {
  const auto expect = [](bool condition) { expect_intact(condition, "its parts do not fit each other"); };
  const Transforms& transforms = model.transforms;
  const FeatureShape shape = transforms.shape();
  const ModelKind kind = model.learned.kind;
  validate(model.learned, shape, model.target.outputs());
  expect(needs_target(kind) ? model.target.is_supervised()
                            : model.target.task == (kind == ModelKind::kPca ? Task::kProjection : Task::kClustering));
  expect(!model.threshold || model.target.task == Task::kBinary);
  for (const NumberFeature& feature : transforms.numbers)
    expect(kind == ModelKind::kTrees ? feature.flags_missing && !feature.is_log_scaled()
                                     : needs_target(kind) || feature.width() == 1);
  for (const auto& [name, type] : model.query.types) expect(parse_type(type).has_value());
  const TrainingRecord& record = model.record;
  const FeatureProfile blank(shape);
  expect(record.profile.rows == 0 ||
         (record.profile.sums.size() == blank.sums.size() && record.profile.squares.size() == blank.squares.size() &&
          record.profile.slots.size() == blank.slots.size()));
  expect(record.metrics.size() == record.baseline.size() && std::ranges::is_sorted(record.schema, {}, &Column::name) &&
         record.split.test_share >= 0 && record.split.test_share <= 1);
  for (const Column& column : record.schema) expect(column.type < ColumnType::kUnusable);
  expect(model.vocabularies.empty() || model.vocabularies.size() == transforms.categories.size());
  for (size_t t = 0; t < model.vocabularies.size(); ++t)
    expect(model.vocabularies[t].empty() ||
           model.vocabularies[t].size() == transforms.categories[t].vocabulary.keys.size());
}

/// The rules that a model without a "cell_rules" section was trained under.
RulesByColumn migrated_rules(const Model& model, const Sections& sections) {
  std::optional<std::vector<std::string>> vectors;
  read_optional(sections, "vectors", vectors);
  RulesByColumn rules;
  for (const Schema& columns : {model.record.schema, model.transforms.inputs, Schema{model.target.column}}) {
    for (const Column& column : columns) {
      if (column.type == ColumnType::kList && !vectors) continue;  // Each file then shows what its lists are.
      CellRules& rule = rules[column.name];
      rule.is_format_2 = true;
      if (column.na_is_value) rule.value_words = kWordNa;
      if (vectors && std::ranges::count(*vectors, column.name) > 0) rule.list_role = ListRole::kVector;
    }
  }
  return rules;
}

Model read_model(const Sections& sections) {
  Model model;
  model.transforms = {deserialise<FeatureList>(required(sections, "transforms"))};
  read_optional(sections, "input_rules", model.transforms.rules);
  model.transforms.validate();
  model.target = deserialise<Target>(required(sections, "target"));
  model.target.labels = deserialise<std::vector<std::string>>(required(sections, "labels"));
  validate(model.target);
  model.weight_column = deserialise<std::string>(required(sections, "weight_column"));
  model.conventions = deserialise<ValueConventions>(required(sections, "conventions"));
  read_optional(sections, "date_formats", model.conventions.date_formats);
  read_optional(sections, "learned_conventions", model.conventions.learned);
  read_optional(sections, "query", model.query);
  read_optional(sections, "record", model.record);
  read_optional(sections, "split_adjustments", model.record.split.adjustments);
  read_optional(sections, "vocabularies", model.vocabularies);
  if (sections.contains("threshold")) model.threshold = deserialise<double>(sections.at("threshold"));
  model.conventions.rules = sections.contains("cell_rules") ? deserialise<RulesByColumn>(sections.at("cell_rules"))
                                                            : migrated_rules(model, sections);
  model.learned = read_learned(sections);
  validate(model);
  return model;
}

}  // namespace

void encode_model(const Model& model, const std::function<void(ByteView)>& write) {
  StreamDigest checksum;
  const auto emit = [&](ByteView bytes) {
    checksum.add(bytes);
    write(bytes);
  };
  const auto section = [&](const std::string& name, ByteView bytes) {
    emit(serialise(name, uint64_t{bytes.size()}));
    emit(bytes);
  };
  emit(serialise(kMagic, kVersion));
  section("transforms", serialise(static_cast<const FeatureList&>(model.transforms)));
  section("input_rules", serialise(model.transforms.rules));
  section("target", serialise(model.target));
  section("labels", serialise(model.target.labels));
  section("weight_column", serialise(model.weight_column));
  section("conventions", serialise(model.conventions));
  section("cell_rules", serialise(model.conventions.rules));
  section("learned_conventions", serialise(model.conventions.learned));
  if (!model.conventions.date_formats.empty()) section("date_formats", serialise(model.conventions.date_formats));
  if (!model.query.text.empty()) section("query", serialise(model.query));
  const Learned& learned = model.learned;
  if (model.threshold) section("threshold", serialise(*model.threshold));
  section("record", serialise(model.record));
  section("split_adjustments", serialise(model.record.split.adjustments));
  section("vocabularies", serialise(model.vocabularies));
  section("sizes", serialise(learned.sizes));
  if (learned.kind == ModelKind::kTrees) {
    section("trees", serialise(learned.forest));
  } else {
    section(std::string(kind_name(learned.kind)), std::as_bytes(std::span(learned.weights)));
  }
  section("evidence", std::as_bytes(std::span(learned.evidence)));
  write(serialise(checksum.result()));
}

void check_model_prefix(ByteView bytes, const std::string& name) {
  uint64_t magic = 0;
  uint32_t version = 0;
  if (bytes.size() >= kPrefixBytes) ArchiveReader{bytes}(magic, version);
  if (magic != kMagic) {
    throw Error(ErrorKind::kData, "bad_model", formatted("{} is not a headrace model", name),
                "Give the model first and then the data. A model is the file that `headrace train -o` wrote.");
  }
  if (version > kVersion) {
    throw Error(
        ErrorKind::kData, "newer_model",
        formatted("{} has format version {}, which is newer than this headrace reads ({})", name, version, kVersion),
        "Upgrade headrace. If no newer one wrote the file, it is damaged.");
  }
}

Model decode_model(ByteView bytes, const std::string& name, ModelParts parts) {
  check_model_prefix(bytes, name);
  try {
    expect_intact(bytes.size() >= kPrefixBytes + sizeof(Digest), "it is cut short");
    const ByteView checked = bytes.first(bytes.size() - sizeof(Digest));
    expect_intact(digest_bytes(checked) == deserialise<Digest>(bytes.last(sizeof(Digest))),
                  "its checksum does not match");
    Sections sections = read_sections(checked.subspan(kPrefixBytes));
    for (const char* unneeded : {"evidence", "record", "split_adjustments", "vocabularies", "query"}) {
      if (parts == ModelParts::kForPredicting) sections.erase(unneeded);
    }
    return read_model(sections);
  } catch (const Corrupt& error) {
    throw Error(ErrorKind::kData, "bad_model", formatted("{} is damaged: {}", name, error.what()),
                "Copy the model again from its source, or train it again.");
  }
}

}  // namespace headrace
