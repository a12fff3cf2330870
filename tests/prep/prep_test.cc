#include <numeric>
#include <set>

#include "base/random.h"
#include "metrics/sorted_scores.h"
#include "prep/sketches.h"
#include "prep/split.h"
#include "scan/order.h"
#include "support.h"

namespace headrace {
namespace {

// Models store these hashes, and users rely on a row staying in the training or the test set. Neither may ever change.
TEST(Golden, CategoryHashes) {
  std::vector<uint32_t> hashes;
  for (const char* text :
       {"a", "Private", "68fd1e64", "00501", "7", "-2.5", "sixteen letters!", "more than sixteen letters"}) {
    hashes.push_back(category_hash(text));
  }
  EXPECT_EQ(hashes, (std::vector<uint32_t>{2443161152, 1119023724, 2215968533, 3999103789, 1727308904, 2004905491,
                                           2786127145, 2440482479}));
}

TEST(Golden, Split) {
  const Schema schema{{"city", ColumnType::kString}, {"x", ColumnType::kFloat}, {"y", ColumnType::kInteger}};
  std::vector<uint32_t> cities;
  std::vector<double> numbers;
  for (int row = 0; row < 48; ++row) {
    cities.push_back(category_hash(std::string(row % 4, 'c')));
    numbers.push_back(row * 0.5);
  }
  const ColumnView x{Encoding::kDouble, 0, numbers.data()};
  Splitter splitter(vector_kernels(), {.target = "y", .test_share = 0.2}, schema, {}, "test");
  splitter.assign({numbers.size(), {{Encoding::kHash, 0, cities.data()}, x, x}});
  std::string sides;
  for (const Side side : splitter.sides()) sides += "-.vT"[static_cast<int>(side)];
  EXPECT_EQ(sides, "T...........v........v..v.T....T...TT.......v..v");
}

TEST(Cells, NumeralsHashAsTheirNumbersAndOtherSpellingsDoNot) {
  EXPECT_EQ(category_hash("7.0"), number_hash(7));
  EXPECT_EQ(category_hash("-0.25"), number_hash(-0.25));
  EXPECT_EQ(category_hash("123456789012.0"), category_hash("123456789012"));
  std::set<uint32_t> hashes;
  const std::vector<std::string> texts{"7", "07", "+7", "7.00", "1.1", "1.10", "16777216", "16777217", "-", "."};
  for (const std::string& text : texts) hashes.insert(category_hash(text));
  EXPECT_EQ(hashes.size(), texts.size());
}

TEST(DistinctSketch, MergesToTheSameInAnyOrderAndCountsWell) {
  for (const uint32_t distinct : {1U, 256U, 257U, 50'000U}) {
    Random random(distinct);
    std::vector<DistinctSketch> parts(5, DistinctSketch(256));
    for (uint32_t i = 0; i < 3 * distinct; ++i) parts[random.below(5)].add(mix32(i % distinct + 1));
    for (DistinctSketch& part : parts) part.finish();
    std::set<Bytes> results;
    for (int order = 0; order < 5; ++order) {
      random.shuffle(parts);
      DistinctSketch whole(256);
      for (const DistinctSketch& part : parts) whole.merge(part);
      whole.finish();
      results.insert(serialise(whole));
      EXPECT_EQ(whole.is_exact(), distinct <= 256);
      EXPECT_NEAR(whole.count(), distinct, distinct <= 256 ? 0 : distinct * 0.2);
    }
    EXPECT_EQ(results.size(), 1U);
  }
}

TEST(Order, EveryStretchOfSortedBlocksIsBalanced) {
  std::vector<double> ranks(1000);
  std::fill_n(ranks.begin(), 200, 1);
  Random random(1);
  const std::vector<uint32_t> order = balanced_order(ranks, random);
  EXPECT_EQ(std::set(order.begin(), order.end()).size(), ranks.size());
  for (size_t first = 0; first < 1000; first += 100) {
    const auto positives =
        std::ranges::count_if(std::span(order).subspan(first, 100), [](uint32_t item) { return item < 200; });
    EXPECT_NEAR(static_cast<double>(positives), 20, 3);
  }
}

TEST(Order, InterleavingPlacesEveryRowOnce) {
  Random random(2);
  for (const size_t granule : {1, 16}) {
    const std::vector<uint32_t> blocks{1024, 1, 16, 700, 33};
    const std::vector<uint32_t> starts = interleave(blocks, granule, random);
    std::vector<int> uses(std::accumulate(blocks.begin(), blocks.end(), size_t{0}));
    size_t run = 0;
    for (const uint32_t rows : blocks) {
      for (size_t row = 0; row < rows; ++row) ++uses.at(starts.at(run + row / granule) + row % granule);
      for (size_t whole = 0; whole < rows / granule; ++whole) EXPECT_EQ(starts[run + whole] % granule, 0U);
      run += (rows + granule - 1) / granule;
    }
    EXPECT_EQ(uses, std::vector<int>(uses.size(), 1));
  }
}

using RankingTest = WithFolder;

TEST_F(RankingTest, AucIsExactWhetherOrNotItSpills) {
  constexpr int kScores = 40;
  constexpr size_t kRows = 600'000;
  for (const uint64_t memory : {4 * kMiB, kGiB}) {
    Context job = context(3, memory);
    SortedScores ranking(job, kRows);
    Random random(3);
    std::array<std::array<double, kScores>, 2> weights{};
    for (size_t row = 0; row < kRows; ++row) {
      const uint32_t score = random.below(kScores);
      const bool positive = random.below(kScores) < score;
      const auto weight = static_cast<float>(1 + row % 3);
      ranking.add(static_cast<float>(score) - 20, positive, weight);
      weights.at(positive ? 1 : 0).at(score) += weight;
    }
    double wins = 0;
    double pairs = 0;
    for (int p = 0; p < kScores; ++p) {
      for (int n = 0; n < kScores; ++n) {
        pairs += weights[1].at(p) * weights[0].at(n);
        wins += weights[1].at(p) * weights[0].at(n) * (p > n ? 1 : p == n ? 0.5 : 0);
      }
    }
    EXPECT_NEAR(areas_of(ranking.walk())[0].roc, wins / pairs, 1e-12);
  }
}

}  // namespace
}  // namespace headrace
