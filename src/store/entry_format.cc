#include "store/entry_format.h"

#include <array>
#include <charconv>

#include "base/format.h"

namespace headrace {
namespace {

/// Raise the version when anything that an entry holds changes in layout or meaning.
constexpr uint64_t kFormatVersion = 12;
constexpr uint64_t kMagic = 0x4352'4848ULL | kFormatVersion << 32;
constexpr size_t kTrailerBytes = 3 * sizeof(uint64_t);
constexpr std::array<std::string_view, 7> kKindNames{"blocks", "summary", "layout",  "source",
                                                     "table",  "result",  "function"};

}  // namespace

std::string_view kind_name(EntryKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

std::string file_name(const EntryId& id) { return formatted("{}.{}", id.key.hex(), kind_name(id.kind)); }

std::optional<EntryId> parse_file_name(std::string_view name) {
  if (name.size() < 34) return std::nullopt;
  EntryId id;
  std::from_chars(&name[0], &name[16], id.key.high, 16);
  std::from_chars(&name[16], &name[32], id.key.low, 16);
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    id.kind = static_cast<EntryKind>(kind);
    if (name.ends_with(kind_name(id.kind)) && file_name(id) == name) return id;
  }
  return std::nullopt;
}

Bytes encode_index(const EntryIndex& index) {
  const Bytes body = serialise(index);
  ArchiveWriter writer;
  writer.append(body);
  writer(uint64_t{body.size()}, hash64(body), kMagic);
  return writer.take();
}

Bytes read_footer(const File& file) {
  const uint64_t size = file.stamp().size;
  uint32_t length = 0;
  expect_intact(size >= 12, "it is cut short");
  file.read_exactly(size - 8, std::as_writable_bytes(std::span(&length, 1)));
  expect_intact(length <= std::min<uint64_t>(size - 12, size / 1024 + (1U << 24)), "it is cut short");
  Bytes footer(length + 8);
  file.read_exactly(size - footer.size(), footer);
  return footer;
}

EntryIndex read_index(const File& file, const EntryId& id) {
  const bool is_parquet = id.kind == EntryKind::kTable || id.kind == EntryKind::kResult;
  const Bytes footer = is_parquet ? read_footer(file) : Bytes();
  const uint64_t size = file.stamp().size - footer.size();
  expect_intact(size >= kTrailerBytes, "it is cut short");
  std::array<std::byte, kTrailerBytes> trailer{};
  file.read_exactly(size - kTrailerBytes, trailer);
  Chunk place;
  uint64_t magic = 0;
  ArchiveReader{trailer}(place.size, place.checksum, magic);
  expect_intact(magic == kMagic, "it is cut short, or of another version");
  expect_intact(place.size <= std::min<uint64_t>(size - kTrailerBytes, 1U << 24), "its index is out of bounds");
  place.address = size - kTrailerBytes - place.size;
  Bytes body(place.size);
  file.read_exactly(place.address, body);
  check_chunk(place, body);
  auto index = deserialise<EntryIndex>(body);
  expect_intact(index.id == id, "it is stored under another entry's name");
  for (const Chunk& chunk : index.chunks) {
    expect_intact(chunk.size <= place.address && chunk.address <= place.address - chunk.size,
                  "a chunk is out of bounds");
  }
  if (!footer.empty()) {
    expect_intact(index.chunks.size() >= 2, "a chunk is missing");
    check_chunk(index.chunks[index.chunks.size() - 2], footer);
  }
  return index;
}

void check_chunk(const Chunk& chunk, ByteView bytes) {
  expect_intact(hash64(bytes) == chunk.checksum, "a checksum does not match");
}

void verify_entry(const Path& path, const EntryId& id) {
  const File file = File::open(path);
  Bytes bytes;
  for (const Chunk& chunk : read_index(file, id).chunks) {
    bytes.resize(chunk.size);
    file.read_exactly(chunk.address, bytes);
    check_chunk(chunk, bytes);
  }
}

}  // namespace headrace
