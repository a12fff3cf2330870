#include "base/parts.h"

#include <gtest/gtest.h>

namespace headrace {
namespace {

struct FirstVersion {
  uint32_t depth = 0;
  void fields(auto& archive) { archive(depth); }
};

struct SecondVersion {
  static constexpr uint32_t kPartVersion = 2;

  uint32_t depth = 0;
  std::string added = "default";
  void fields(auto& archive) {
    archive(depth);
    if (archive.has_version(2)) archive(added);
  }
};

Bytes file_of(const auto& settings) {
  Parts parts;
  parts.add_value("settings", settings);
  parts.add_value("unknown to the reader", 1.5);
  ArchiveWriter file;
  parts.write([&](ByteView bytes) { file.append(bytes); });
  return file.take();
}

TEST(Parts, AFieldCanBeAddedAndOlderFilesStillOpen) {
  const auto from_old = Parts::parse(file_of(FirstVersion{6})).value<SecondVersion>("settings");
  EXPECT_EQ(std::pair(from_old.depth, from_old.added), std::pair(6U, std::string("default")));
  const auto from_new = Parts::parse(file_of(SecondVersion{7, "given"})).value<SecondVersion>("settings");
  EXPECT_EQ(std::pair(from_new.depth, from_new.added), std::pair(7U, std::string("given")));
}

TEST(Parts, ANewerOrMissingPartIsNeverMisread) {
  const Bytes file = file_of(SecondVersion{7, "given"});
  EXPECT_THROW(std::ignore = Parts::parse(file).value<FirstVersion>("settings"), NewerPart);
  EXPECT_THROW(std::ignore = Parts::parse(file).value<FirstVersion>("absent"), Corrupt);
  EXPECT_THROW(std::ignore = Parts::parse(std::span(file).first(file.size() - 1)), Corrupt);
}

}  // namespace

}  // namespace headrace
