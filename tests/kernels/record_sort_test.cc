#include "kernels/record_sort.h"

#include "base/random.h"
#include "support.h"

namespace headrace {
namespace {

using RecordSortTest = WithFolder;

TEST_F(RecordSortTest, OrdersRecordsOfAnyLengthInSeveralMerges) {
  Random random(1);
  std::vector<Bytes> records(30'000);
  for (Bytes& record : records) {
    // Most records share a long start, some are empty, and a few are longer than a run's buffer.
    record.resize(random.below(5000) == 0 ? 600 * kKiB : random.below(40));
    for (std::byte& byte : record) byte = static_cast<std::byte>(random.below(12) == 0 ? random.below(256) : 0);
  }
  Context job = context();
  RecordSort sort(job);
  RecordSort::RunWriter abandoned(sort, 300 * kKiB);
  for (const Bytes& record : records) abandoned.add(record);
  RecordSort::RunWriter writer(sort, 300 * kKiB);
  for (const Bytes& record : records) writer.add(record);
  writer.commit();

  std::vector<Bytes> merged;
  sort.merge(3 * sort.bytes_per_run(), [&](ByteView record) { merged.emplace_back(record.begin(), record.end()); });
  std::ranges::sort(records);
  EXPECT_TRUE(merged == records);
  EXPECT_LE(job.budget().peaks().at("sorting"), 4 * sort.bytes_per_run());
}

}  // namespace
}  // namespace headrace
