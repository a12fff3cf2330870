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

TEST_F(StoreTest, ReadsAheadPastThePageCache) {
  constexpr size_t kChunks = 200;
  constexpr size_t kSize = 5001;
  Random random(1);
  Bytes all(kChunks * kSize);
  for (std::byte& byte : all) byte = static_cast<std::byte>(random.below(256));
  const Path path = folder / "chunks";
  File::create(path, 0600).write(0, all);

  MemoryBudget small(100 * kKiB, 0);
  EXPECT_EQ(ReadAhead::open(small, kSize), nullptr);
  MemoryBudget budget(300 * kKiB, 0);
  const auto ahead = ReadAhead::open(budget, kSize);
  if (!ahead) GTEST_SKIP() << "The kernel has no asynchronous reads.";
  const auto ask = [&](size_t chunk) { return ahead->ask({{}, chunk}, path, chunk * kSize, kSize); };
  Bytes got(kSize);
  if (!ask(0) || (!ahead->take({{}, 0}, got) && !ask(0))) GTEST_SKIP() << "The file system has no direct reads.";

  for (size_t chunk = 0; chunk <= kChunks; ++chunk) EXPECT_TRUE(ask(chunk));
  for (size_t turn = 0; turn < kChunks; ++turn) {
    const size_t chunk = turn ^ 3;
    if (chunk >= 20 && chunk < 100) continue;  // Skip more chunks than the reader has buffers.
    ASSERT_TRUE(ahead->take({{}, chunk}, got)) << chunk;
    EXPECT_TRUE(std::ranges::equal(got, std::span(all).subspan(chunk * kSize, kSize))) << chunk;
  }
  EXPECT_FALSE(ahead->take({{}, kChunks}, got)) << "It is past the end.";
  EXPECT_FALSE(ahead->take({{}, 1}, got)) << "It was taken already.";
  EXPECT_FALSE(ahead->ask({{}, 1}, path, 0, 10 * kSize));
  EXPECT_TRUE(ahead->ask({{}, 1}, folder / "gone", 0, kSize));
  EXPECT_FALSE(ahead->take({{}, 1}, got));
}

TEST_F(StoreTest, ChecksWhatItReadsAhead) {
  Context job = context();
  Store store(job, folder, {});
  const EntryHandle entry = get(store, 1);
  File::create(CacheFolder(folder).entry_path(id(1)), 0600).write(1500, contents(9, 1));
  store.bypass_page_cache(1000);
  store.prefetch(*entry, 0);
  store.prefetch(*entry, 1);
  Bytes buffer;
  EXPECT_TRUE(std::ranges::equal(store.read(*entry, 0, buffer), contents(1)));
  EXPECT_THROW(store.read(*entry, 1, buffer), Corrupt);
}

TEST_F(StoreTest, BuildsOnceWhenJobsRace) {
  MemoryBudget budget(kGiB, 0);
  ThreadPool pool(6, budget);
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
