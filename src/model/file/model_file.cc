#include "model/file/model_file.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "migration/model_file.h"

namespace headrace {
namespace {

constexpr uint64_t kMagic = 0x0a1a'0a0d'4d52'4889ULL;  // "\x89HRM\r\n\x1a\n", which a transfer as text would alter.
constexpr uint32_t kVersion = 4;
constexpr size_t kPrefixBytes = sizeof(kMagic) + sizeof(kVersion);

bool class_count_fits_task(Task task, size_t classes) {
  if (task == Task::kBinary) return classes == 2;
  if (task == Task::kMulticlass) return classes >= 2;
  return task >= Task::kRegression && task <= Task::kRanking && classes == 0;
}

void validate(const Target& target) {
  const size_t classes = target.keys.size();
  const bool fits_task = class_count_fits_task(target.task, classes);
  expect_intact(fits_task && classes <= kMaxClasses && target.shares.size() == classes &&
                    target.labels.size() == classes && target.column.type <= ColumnType::kString,
                "its target is inconsistent");
}

bool is_sound(const ValueProfile& profile) {
  const std::vector<ValueShare>& values = profile.distribution.values;
  const auto is_finite = [](const ValueShare& item) { return std::isfinite(item.value) && std::isfinite(item.share); };
  return std::ranges::all_of(values, is_finite) && std::ranges::is_sorted(values, {}, &ValueShare::value) &&
         std::isfinite(profile.distribution.missing);
}

/// Checks that the parts fit each other.
void validate(const ModelSpec& model, const ModelType& type) {
  const auto expect = [](bool condition) { expect_intact(condition, "its parts do not fit each other"); };
  const Transforms& transforms = model.transforms;
  if (type.needs_target()) {
    expect(model.loss && model.loss->task() == model.target.task && model.loss->quantiles() == model.target.quantiles);
    expect(model.target.exposure.empty() || model.loss->has_log_link());
  } else {
    expect(model.target.task == type.unsupervised_task && model.target.quantiles.empty());
  }
  expect(!model.threshold || model.target.task == Task::kBinary);
  expect(transforms.has_style(type.features));
  expect(sections_fit(transforms, model.sections));
  const std::optional<size_t> exposure = model.exposure_input();
  expect(model.target.exposure.empty() ||
         (exposure && kind_of(transforms.inputs[*exposure].type) == CellKind::kNumber));
  expect(model.target.constant_margins.size() == model.target.quantiles.size());
  expect(model.mean_contributions.empty() ||
         model.mean_contributions.size() == model.target.outputs() * transforms.inputs.size());
  const std::vector<ErrorBands::Knot>& knots = model.error_bands.knots;
  const auto is_not_rising = [](double place, double next) { return !(place < next); };
  expect(std::ranges::adjacent_find(knots, is_not_rising, &ErrorBands::Knot::place) == knots.end());
  expect(std::ranges::all_of(knots, [](const ErrorBands::Knot& knot) { return knot.below > 0 && knot.above > 0; }));
  for (const ColumnEffect& effect : model.record.effects) {
    expect(!effect.points.empty() && !effect.outputs.empty());
    for (const ColumnEffect::Point& point : effect.points) expect(point.means.size() == effect.outputs.size());
  }
  for (const auto& [column, given] : model.query.types) expect(parse_type(given).has_value());
  const TrainingRecord& record = model.record;
  const std::vector<ValueProfile>& profiled = model.profile.columns;
  expect(profiled.empty() || std::ranges::equal(
                                 profiled, transforms.inputs, {},
                                 [](const ValueProfile& profile) { return profile.column.name; }, &Column::name));
  expect(std::ranges::all_of(profiled, is_sound) &&
         (!model.profile.predictions || is_sound(*model.profile.predictions)));
  expect(record.metrics.size() == record.baseline.size() && std::ranges::is_sorted(record.schema, {}, &Column::name) &&
         record.split.test_share >= 0 && record.split.test_share <= 1);
  for (const Column& column : record.schema) expect(column.type < ColumnType::kUnusable);
  expect(model.vocabularies.empty() || model.vocabularies.size() == transforms.categories.size());
  for (size_t t = 0; t < model.vocabularies.size(); ++t)
    expect(model.vocabularies[t].empty() ||
           model.vocabularies[t].size() == transforms.categories[t].vocabulary.keys.size());
}

ModelSpec read_spec(const Parts& parts) {
  ModelSpec spec;
  spec.transforms = parts.value<Transforms>("transforms");
  spec.transforms.validate();
  spec.target = parts.value<Target>("target");
  spec.target.labels = parts.value<std::vector<std::string>>("labels");
  validate(spec.target);
  spec.loss = parts.value<LossHandle>("loss");
  spec.threshold = parts.value<std::optional<double>>("threshold");
  spec.weight_column = parts.value<std::string>("weight_column");
  spec.conventions = parts.value<ValueConventions>("conventions");
  parts.read_if_present("query", spec.query);
  parts.read_if_present("record", spec.record);
  parts.read_if_present("vocabularies", spec.vocabularies);
  parts.read_if_present("sections", spec.sections);
  parts.read_if_present("is_loss_inferred", spec.is_loss_inferred);
  parts.read_if_present("monotone", spec.monotone);
  parts.read_if_present("error_bands", spec.error_bands);
  parts.read_if_present("mean_contributions", spec.mean_contributions);
  parts.read_if_present("profile", spec.profile);
  parts.read_if_present("spellings", spec.spellings);
  return spec;
}

void add_spec(const ModelSpec& spec, Parts& parts) {
  parts.add_value("transforms", spec.transforms);
  parts.add_value("target", spec.target);
  parts.add_value("labels", spec.target.labels);
  parts.add_value("loss", spec.loss);
  parts.add_value("threshold", spec.threshold);
  parts.add_value("weight_column", spec.weight_column);
  parts.add_value("conventions", spec.conventions);
  parts.add_value("query", spec.query);
  parts.add_value("record", spec.record);
  parts.add_value("vocabularies", spec.vocabularies);
  parts.add_value("sections", spec.sections);
  parts.add_value("is_loss_inferred", spec.is_loss_inferred);
  parts.add_value("monotone", spec.monotone);
  parts.add_value("error_bands", spec.error_bands);
  parts.add_value("mean_contributions", spec.mean_contributions);
  parts.add_value("profile", spec.profile);
  parts.add_value("spellings", spec.spellings);
}

std::unique_ptr<Model> load_parts(Parts parts, ModelParts wanted) {
  if (wanted == ModelParts::kForPredicting) {
    for (const char* unneeded : {kOptimizerStatePart, "record", "vocabularies", "spellings", "query"})
      parts.erase(unneeded);
  } else if (!parts.contains(kOptimizerStatePart)) {
    parts.add_view(kOptimizerStatePart, {});  // A model that needs this part then rejects it as too short.
  }
  const ModelType* type = find_model_type(parts.value<std::string>("learner"));
  if (type == nullptr) throw NewerPart("a newer headrace wrote its kind of model");
  ModelSpec spec = read_spec(parts);
  validate(spec, *type);
  if (wanted == ModelParts::kForPredicting) spec.profile.columns = std::vector<ValueProfile>();
  return type->load(std::move(spec), parts);
}

uint32_t version_of(ByteView file) { return deserialise<uint32_t>(file.subspan(sizeof(kMagic), sizeof(kVersion))); }

}  // namespace

void encode_model(const Model& model, const std::function<void(ByteView)>& write) {
  StreamDigest checksum;
  const auto emit = [&](ByteView bytes) {
    checksum.add(bytes);
    write(bytes);
  };
  Parts parts;
  parts.add_value("learner", model.type().name);
  add_spec(model, parts);
  model.save(parts);
  emit(serialise(kMagic, kVersion));
  parts.write(emit);
  write(serialise(checksum.result()));
}

void check_model_prefix(ByteView bytes, const std::string& name) {
  uint64_t magic = 0;
  uint32_t version = 0;
  if (bytes.size() >= kPrefixBytes) ArchiveReader{bytes}(magic, version);
  if (magic != kMagic) {
    throw Error(ErrorKind::kData, "bad_model", formatted("{} is not a headrace model", name),
                "Give the model first and then the data. A model is the file that [`headrace train -o`] wrote."_msg);
  }
  if (version > kVersion) {
    throw Error(
        ErrorKind::kData, "newer_model",
        formatted("{} has format version {}, which is newer than this headrace reads ({})", name, version, kVersion),
        "Upgrade headrace. If no newer one wrote the file, it is damaged.");
  }
  if (version != kVersion && version != migration::kModelVersion) {
    throw Error(ErrorKind::kData, "bad_model",
                formatted("{} has format version {}, which no release of headrace wrote", name, version),
                "Train it again.");
  }
}

std::unique_ptr<Model> decode_model(ByteView bytes, const std::string& name, ModelParts parts) {
  check_model_prefix(bytes, name);
  try {
    expect_intact(bytes.size() >= kPrefixBytes + sizeof(Digest), "it is cut short");
    const ByteView checked = bytes.first(bytes.size() - sizeof(Digest));
    expect_intact(digest_bytes(checked) == deserialise<Digest>(bytes.last(sizeof(Digest))),
                  "its checksum does not match");
    const ByteView body = checked.subspan(kPrefixBytes);
    return load_parts(version_of(bytes) == kVersion ? Parts::parse(body) : migration::model_parts(body), parts);
  } catch (const NewerPart& error) {
    throw Error(ErrorKind::kData, "newer_model", formatted("{} cannot be read: {}", name, error.what()),
                "Upgrade headrace.");
  } catch (const Corrupt& error) {
    throw Error(ErrorKind::kData, "bad_model", formatted("{} is damaged: {}", name, error.what()),
                "Copy the model again from its source, or train it again.");
  }
}

}  // namespace headrace
