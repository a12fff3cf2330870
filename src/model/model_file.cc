#include "model/model_file.h"

#include "base/text.h"
#include "learn/linear_layout.h"

namespace headrace {
namespace {

constexpr uint64_t kMagic = 0x0a1a'0a0d'4d52'4889ULL;  // "\x89HRM\r\n\x1a\n", which a transfer as text would alter.
constexpr uint32_t kVersion = 1;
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
  const bool fits_task = target.task == Task::kRegression ? classes == 0
                         : target.task == Task::kBinary   ? classes == 2
                                                          : target.task == Task::kMulticlass && classes >= 2;
  expect_intact(fits_task && classes <= kMaxClasses && target.shares.size() == classes &&
                    target.labels.size() == classes && target.column.type <= ColumnType::kString,
                "its target is inconsistent");
}

Model read_model(const Sections& sections) {
  Model model;
  model.transforms = deserialise<Transforms>(required(sections, "transforms"));
  model.transforms.validate();
  model.target = deserialise<Target>(required(sections, "target"));
  model.target.labels = deserialise<std::vector<std::string>>(required(sections, "labels"));
  validate(model.target);
  model.weight_column = deserialise<std::string>(required(sections, "weight_column"));
  model.conventions = deserialise<ValueConventions>(required(sections, "conventions"));
  if (sections.contains("query")) model.query = deserialise<QueryRecord>(sections.at("query"));
  for (const auto& [name, type] : model.query.types)
    expect_intact(parse_type(type).has_value(), "it names an unknown type");
  const ByteView weights = required(sections, "linear");
  const size_t count = LinearLayout(model.transforms.shape(), model.target.outputs()).size();
  expect_intact(weights.size() == count * sizeof(float), "its weights do not match its transforms");
  model.weights.resize(count);
  std::memcpy(model.weights.data(), weights.data(), weights.size());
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
  section("transforms", serialise(model.transforms));
  section("target", serialise(model.target));
  section("labels", serialise(model.target.labels));
  section("weight_column", serialise(model.weight_column));
  section("conventions", serialise(model.conventions));
  if (!model.query.text.empty()) section("query", serialise(model.query));
  section("linear", std::as_bytes(std::span(model.weights)));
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

Model decode_model(ByteView bytes, const std::string& name) {
  check_model_prefix(bytes, name);
  try {
    expect_intact(bytes.size() >= kPrefixBytes + sizeof(Digest), "it is cut short");
    const ByteView checked = bytes.first(bytes.size() - sizeof(Digest));
    expect_intact(digest_bytes(checked) == deserialise<Digest>(bytes.last(sizeof(Digest))),
                  "its checksum does not match");
    return read_model(read_sections(checked.subspan(kPrefixBytes)));
  } catch (const Corrupt& error) {
    throw Error(ErrorKind::kData, "bad_model", formatted("{} is damaged: {}", name, error.what()),
                "Copy the model again from its source, or train it again.");
  }
}

}  // namespace headrace
