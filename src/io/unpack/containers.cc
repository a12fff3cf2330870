#include "io/unpack/containers.h"

#include <arrow/util/compression.h>

#include "io/arrow_status.h"
#include "io/source/file_names.h"
#include "io/unpack/archive.h"
#include "io/unpack/workbook.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;

/// Enough bytes to reach the signature of a tar archive.
constexpr size_t kMagicBytes = 264;

Error unread_format(const Source& source, std::string_view what, std::string_view remedy) {
  return {ErrorKind::kData, "unsupported_format",
          formatted("{} is {}, which headrace does not read", source.name, what), std::string(remedy)};
}

/// Decompresses gzip, zstd or bzip2. Arrow's decoders verify the checksums, which libarchive's gzip decoder does not.
class Decompressed final : public ByteStream {
 public:
  Decompressed(const SourceFile& file, arrow::Compression::type kind)
      : file_(file),
        codec_(check(arrow::util::Codec::Create(kind))),
        decompressor_(check(codec_->MakeDecompressor())) {}

  size_t read(std::span<char> into) override {
    while (true) {
      if (unread_.empty()) {
        buffer_.resize(std::max(file_.read_size(), 64 * kKiB));
        unread_ = std::span(buffer_).first(file_.read(position_, buffer_));
        position_ += unread_.size();
      }
      if (decompressor_->IsFinished()) {
        if (unread_.empty()) return 0;
        check(decompressor_->Reset());  // Compressed files may be joined end to end.
      }
      const auto step =
          check(decompressor_->Decompress(std::ssize(unread_), reinterpret_cast<const uint8_t*>(unread_.data()),
                                          std::ssize(into), reinterpret_cast<uint8_t*>(into.data())));
      unread_ = unread_.subspan(step.bytes_read);
      unpacked_bytes_ += step.bytes_written;
      check_expansion(file_.source(), position_, unpacked_bytes_);
      if (step.bytes_written > 0) return step.bytes_written;
      if (step.bytes_read == 0 && !decompressor_->IsFinished()) throw ArrowFailure("its compressed data is cut short");
    }
  }

  [[nodiscard]] uint64_t file_offset() const override { return position_ - unread_.size(); }

 private:
  const SourceFile& file_;
  const std::unique_ptr<arrow::util::Codec> codec_;
  const std::shared_ptr<arrow::util::Decompressor> decompressor_;
  Bytes buffer_;
  ByteView unread_;
  uint64_t position_ = 0;
  uint64_t unpacked_bytes_ = 0;
};

/// The contents of an empty xz file.
class NoBytes final : public ByteStream {
 public:
  size_t read(std::span<char> /*into*/) override { return 0; }
  [[nodiscard]] uint64_t file_offset() const override { return 0; }
};

Container zip_or_workbook(const SourceFile& file) {
  for (const std::string& member : zip_members(file)) {
    if (member == "xl/workbook.xml") return Container::kWorkbook;
    if (member == "xl/workbook.bin" || member == "META-INF/manifest.xml")
      throw unread_format(file.source(), "an .xlsb or .ods workbook", "Save it as .xlsx or CSV.");
  }
  return Container::kZip;
}

std::unique_ptr<ByteStream> open_member(const SourceFile& file, Archive::Kind kind, const std::string& wanted) {
  auto archive = std::make_unique<Archive>(file, kind);
  while (const std::optional<std::string> member = archive->next_member()) {
    if (wanted.empty() || shortened(*member, 256) == wanted) return archive;
  }
  return std::make_unique<NoBytes>();
}

}  // namespace

void refuse_unread_format(const Source& source, std::string_view head) {
  struct Known {
    size_t offset;
    std::string_view magic;
    std::string_view what;
    std::string_view remedy;
  };
  constexpr std::string_view kUnpack = "Unpack it, and give the folder or the file.";
  constexpr std::string_view kConvert = "Load it with pandas, and give the frame to headrace or write it as Parquet.";
  constexpr std::array<Known, 10> kKnown{{
      {0, "Obj\x01", "an Avro file", "Convert it to Parquet, as Polars does with read_avro(...).write_parquet(...)."},
      {0, "\xd0\xcf\x11\xe0", "an .xls workbook, or one with a password",
       "Save it as .xlsx or CSV, without a password."},
      {257, "ustar\0"sv, "a tar archive", kUnpack},
      {257, "ustar  \0"sv, "a tar archive", kUnpack},
      {0, "7z\xbc\xaf\x27\x1c", "a 7z archive", kUnpack},
      {0, "Rar!\x1a\x07", "a RAR archive", kUnpack},
      {0, "\x04\x22\x4d\x18", "compressed with LZ4", "Decompress it, or use gzip, zstd, bzip2 or xz."},
      {0, "SQLite format 3\0"sv, "an SQLite database", kConvert},
      {0, "\x89HDF", "an HDF5 file", kConvert},
      {0, "\x93NUMPY", "a NumPy array", kConvert},
  }};
  for (const Known& known : kKnown) {
    if (head.size() > known.offset && head.substr(known.offset).starts_with(known.magic))
      throw unread_format(source, known.what, known.remedy);
  }
}

Container container_of(const SourceFile& file) {
  const std::string magic = file.head(kMagicBytes + 1);
  if (magic.starts_with("\x1f\x8b")) return Container::kGzip;
  if (magic.starts_with("\x28\xb5\x2f\xfd")) return Container::kZstd;
  if (magic.starts_with("BZh") && magic.size() > 4 && (magic.substr(4).starts_with("1AY&SY") || magic[4] == '\x17'))
    return Container::kBzip2;
  if (magic.starts_with("\xfd\x37zXZ")) return Container::kXz;
  if (magic.starts_with("PK\x03\x04") || magic.starts_with("PK\x05\x06"))
    return file.with_file_errors([&] { return zip_or_workbook(file); });
  refuse_unread_format(file.source(), magic);
  return Container::kNone;
}

std::string only_data_member(const SourceFile& file) {
  std::vector<std::string> members = zip_members(file);
  std::erase_if(members, [](const std::string& member) {
    return member.starts_with("__MACOSX/") || base_name(member).starts_with('.');
  });
  if (members.size() > 1)
    std::erase_if(members, [](const std::string& member) {
      return kind_by_name(base_name(member)) == FileKind::kOther && format_ending(member) != "log";
    });
  if (members.size() == 1) return members[0];
  throw Error(ErrorKind::kData, "unsupported_format",
              members.empty() ? formatted("{} holds no data file", file.source().name)
                              : formatted("{} holds several files, which may be different tables: {}",
                                          file.source().name, quote_list(members)),
              "Unpack it, and give the file or the folder that you mean.");
}

std::unique_ptr<ByteStream> unpack(const SourceFile& file, const Dialect& dialect) {
  switch (dialect.container) {
    case Container::kGzip: return std::make_unique<Decompressed>(file, arrow::Compression::GZIP);
    case Container::kZstd: return std::make_unique<Decompressed>(file, arrow::Compression::ZSTD);
    case Container::kBzip2: return std::make_unique<Decompressed>(file, arrow::Compression::BZ2);
    case Container::kXz:
      file.memory().hold(ReadMemory::Use::kUnpacking, xz_dictionary_bytes(file));
      return open_member(file, Archive::Kind::kXz, "");
    case Container::kZip: return open_member(file, Archive::Kind::kZip, only_data_member(file));
    default: return open_sheet(file, dialect);
  }
}

}  // namespace headrace
