#include "store/store.h"

#include "base/random.h"
#include "support.h"

namespace headrace {
namespace {

class StoreTest : public WithFolder {
 protected:
  static EntryId id(uint64_t number) { return {EntryKind::kBlocks, digest_of(number)}; }
  static Bytes contents(uint64_t number, size_t size = 1000) { return Bytes(size, static_cast<std::byte>(number)); }

  EntryHandle get(Store& store, uint64_t number, size_t size = 1000) {
    return store.get_or_build(id(number), "test", Fallback::kJob, [&](EntryWriter& writer) {
      ++builds;
      writer.add(contents(number, size));
      writer.add(contents(number + 1, size));
    });
  }
  [[nodiscard]] bool on_disk(uint64_t number) const {
    return std::filesystem::exists(CacheFolder(folder).entry_path(id(number)));
  }

  std::atomic<int> builds = 0;
};

TEST_F(StoreTest, NoticesEveryFlippedByteAndEveryCut) {
  Context job = context();
  Store store(job, folder, {});
  get(store, 1, 8);
  const Path path = CacheFolder(folder).entry_path(id(1));
  const File file = File::create(path, 0600);
  const Bytes whole = file.read_all();
  verify_entry(path, id(1));
  for (size_t at = 0; at < whole.size(); ++at) {
    Bytes flipped = whole;
    flipped[at] ^= std::byte{1};
    file.write(0, flipped);
    EXPECT_THROW(verify_entry(path, id(1)), Corrupt) << at;
    file.write(0, whole);
    std::filesystem::resize_file(path, at);
    EXPECT_THROW(verify_entry(path, id(1)), Corrupt) << at;
  }
}

TEST_F(StoreTest, BuildsOnceWhenJobsRace) {
  ThreadPool pool(6);
  pool.for_each(6, 6, [&](size_t, unsigned) {
    Context job = context(1);
    Store store(job, folder, {});
    Bytes buffer;
    for (uint64_t n = 0; n < 20; ++n) EXPECT_TRUE(std::ranges::equal(get(store, n)->read(1, buffer), contents(n + 1)));
  });
  EXPECT_EQ(builds, 20);
}

TEST_F(StoreTest, KeepsWhatFitsOfACyclicScan) {
  for (const int wanted_builds : {20, 30, 40}) {
    Context job = context();
    Store store(job, folder, 10 * 2200);
    for (uint64_t n = 0; n < 20; ++n) store.hold(id(n));
    Bytes buffer;
    for (uint64_t n = 0; n < 20; ++n) EXPECT_TRUE(std::ranges::equal(get(store, n)->read(0, buffer), contents(n)));
    EXPECT_EQ(builds, wanted_builds);
  }
}

TEST_F(StoreTest, EvictsWhatSavesLeastTimePerByteButNothingHeld) {
  Context first = context();
  Store running(first, folder, {});
  get(running, 1, 50'000);
  {
    Context second = context();
    Store finished(second, folder, {});
    get(finished, 2, 50'000);
    finished.get_or_build(id(3), "slow", Fallback::kJob, [&](EntryWriter& writer) {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      writer.add(contents(3, 100'000));
    });
  }
  Context third = context();
  Store store(third, folder, 350'000);
  get(store, 4, 50'000);
  EXPECT_EQ(std::vector({on_disk(1), on_disk(2), on_disk(3), on_disk(4)}), std::vector({true, false, true, true}));
}

TEST_F(StoreTest, MemoryTierGivesWayToTheBudget) {
  Context job = context(1, 20 * kMiB);
  Store store(job, folder, {});
  store.memory().open(0);
  Bytes buffer;
  for (int pass = 0; pass < 2; ++pass) {
    for (uint64_t n = 0; n < 40; ++n)
      EXPECT_TRUE(std::ranges::equal(store.read(*get(store, n, kMiB), 0, buffer), contents(n, kMiB)));
  }
  EXPECT_EQ(store.report().at("memory").hits, 17U);
  EXPECT_EQ(job.budget().reserve(19 * kMiB, "x").bytes(), 19 * kMiB);
}

}  // namespace
}  // namespace headrace
