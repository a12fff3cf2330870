// The file: a magic number, a version, the header's size and checksum, the header, and the trainer's state regions.
#include "train/checkpoint.h"

#include <array>

#include "base/text.h"
#include "runtime/output_file.h"

namespace headrace {
namespace {

constexpr uint64_t kMagic = 0x0a54'504b'4352'4889ULL;  // "\x89HRCKPT\n"
constexpr size_t kPrefixBytes = 4 * sizeof(uint64_t);

struct Header {
  JobIdentity job;
  Cursor cursor;
  std::vector<std::pair<uint64_t, uint64_t>> regions;  ///< Size and checksum.

  void fields(auto& archive) { archive(job, cursor, regions); }
};

/// Gives the memory to read into, given the size of the first region.
using RegionMaker = std::function<StateRegions(uint64_t)>;

Cursor read_checkpoint(const File& file, const JobIdentity& job, const RegionMaker& make_regions) {
  const std::string name = printable(file.path().string());
  std::array<std::byte, kPrefixBytes> prefix{};
  file.read_exactly(0, prefix);
  uint64_t magic = 0;
  uint64_t version = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
  ArchiveReader{prefix}(magic, version, size, checksum);
  expect_intact(magic == kMagic && size < kMiB, "it is not a checkpoint");
  expect_intact(version <= kCheckpointVersion, "a newer headrace wrote it");
  Bytes bytes(size);
  file.read_exactly(kPrefixBytes, bytes);
  expect_intact(hash64(bytes) == checksum, "a checksum does not match");
  const auto header = deserialise<Header>(bytes);

  std::string changes;
  for (const auto& [part, digest] : job) {
    const auto saved = header.job.find(part);
    if (saved != header.job.end() && saved->second != digest) changes += (changes.empty() ? "" : ", ") + part;
  }
  if (!changes.empty()) {
    throw Error(ErrorKind::kUsage, "checkpoint_mismatch",
                formatted("cannot resume from {}, because this has changed since it was saved: {}", name, changes),
                "Run the same command on the same data, or leave out --resume to start again.");
  }
  expect_intact(!header.regions.empty() && header.regions[0].first <= file.stamp().size, "it is cut short");
  const StateRegions regions = make_regions(header.regions[0].first);
  expect_intact(regions.size() == header.regions.size(), "it holds another learner's state");
  uint64_t offset = kPrefixBytes + size;
  for (size_t i = 0; i < regions.size(); ++i) {
    expect_intact(regions[i].size() == header.regions[i].first, "it holds another learner's state");
    file.read_exactly(offset, regions[i]);
    expect_intact(hash64(regions[i]) == header.regions[i].second, "a checksum does not match");
    offset += regions[i].size();
  }
  return header.cursor;
}

Cursor load(const Path& path, const JobIdentity& job, const RegionMaker& make_regions) {
  const auto unusable = [&](const std::string& reason) {
    return Error(ErrorKind::kData, "bad_checkpoint",
                 formatted("cannot resume from {}: {}", printable(path.string()), reason),
                 "Leave out --resume to start again.");
  };
  try {
    return read_checkpoint(File::open(path), job, make_regions);
  } catch (const Corrupt& error) {
    throw unusable(error.what());
  } catch (const FileError& error) {
    throw unusable(error.reason());
  }
}

}  // namespace

void save_checkpoint(const Context& context, const Path& path, uint64_t version, const JobIdentity& job, Cursor cursor,
                     const StateRegions& regions) {
  Header header{job, cursor, {}};
  for (const ByteView bytes : regions) header.regions.emplace_back(bytes.size(), hash64(bytes));
  const Bytes encoded = serialise(header);
  OutputFile file(context, path);
  file.append(serialise(kMagic, version, uint64_t{encoded.size()}, hash64(encoded)));
  file.append(encoded);
  for (const ByteView bytes : regions) file.append(bytes);
  file.commit();
}

uint64_t checkpoint_version(const Path& path) {
  std::array<uint64_t, 2> start{};
  try {
    File::open(path).read_exactly(0, std::as_writable_bytes(std::span(start)));
  } catch (const std::runtime_error&) {
    return kCheckpointVersion;  // Resuming says what is wrong with it.
  }
  return start == std::array{kMagic, kFirstCheckpointVersion} ? kFirstCheckpointVersion : kCheckpointVersion;
}

void remove_checkpoint(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
  remove_if_abandoned(OutputFile::draft_path(path));
}

Cursor load_checkpoint(const Path& path, const JobIdentity& job, const StateRegions& regions) {
  return load(path, job, [&](uint64_t) { return regions; });
}

Bytes load_checkpoint_bytes(const Path& path, const JobIdentity& job) {
  Bytes bytes;
  load(path, job, [&](uint64_t size) {
    bytes.resize(size);
    return StateRegions{bytes};
  });
  return bytes;
}

}  // namespace headrace
