#include <numeric>

#include "base/random.h"
#include "runtime/ordered_sink.h"
#include "support.h"

namespace headrace {
namespace {

TEST(ThreadPool, RunsEachIndexOnceOnTheAllowedWorkers) {
  ThreadPool pool(8);
  for (size_t round = 0; round < 500; ++round) {
    std::vector<int> runs(round % 37);
    const auto workers = static_cast<unsigned>(round % 8 + 1);
    pool.for_each(runs.size(), workers,
                  [&](size_t index, unsigned worker) { runs[index] += worker < workers ? 1 : 100; });
    ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
  }
}

TEST(ThreadPool, ReportsTheEarliestFailure) {
  ThreadPool pool(4);
  for (int round = 0; round < 100; ++round) {
    try {
      pool.for_each(50, 4, [](size_t index, unsigned) {
        if (index >= 20) throw std::runtime_error(std::to_string(index));
      });
      FAIL();
    } catch (const std::runtime_error& error) {
      ASSERT_STREQ(error.what(), "20");
    }
  }
}

TEST(OrderedSink, DeliversInTaskOrderUnderATightLimit) {
  ThreadPool pool(4);
  std::vector<size_t> delivered;
  OrderedSink<size_t> sink(3, [&](size_t item) { delivered.push_back(item); });
  pool.for_each(200, 4, [&](size_t task, unsigned) {
    sink.run(task, [&] {
      for (size_t i = 0; i < 5; ++i) sink.push(task, task * 5 + i, 1);
    });
  });
  std::vector<size_t> wanted(1000);
  std::iota(wanted.begin(), wanted.end(), 0);
  EXPECT_EQ(delivered, wanted);
}

TEST(OrderedSink, DoesNotHangWhenATaskFails) {
  ThreadPool pool(4);
  OrderedSink<int> sink(1, [](int) {});
  const auto body = [&](size_t task, unsigned) {
    sink.run(task, [&] {
      for (int i = 0; i < 5; ++i) sink.push(task, i, 1);
      if (task == 7) throw std::out_of_range("seven");
    });
  };
  EXPECT_THROW(pool.for_each(50, 4, body), std::out_of_range);
}

TEST(MemoryBudget, ShrinksACrewAndReclaimsBeforeItRefuses) {
  MemoryBudget budget(100 * kMiB, 10 * kMiB);
  EXPECT_EQ(budget.reserve_crew(40 * kMiB, 8, "x").count, 2U);
  std::optional<Reservation> spare = budget.try_reserve(80 * kMiB, 0);
  budget.set_reclaimer([&] { spare.reset(); });
  const Reservation needed = budget.reserve(60 * kMiB, "x");
  EXPECT_FALSE(spare);
  try {
    std::ignore = budget.reserve(60 * kMiB, "sorting");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kResources);
    EXPECT_TRUE(matches("*sorting*--memory 160MiB*", error.what())) << error.what();
  }
}

TEST(Text, KeepsControlCharactersOffTheTerminal) {
  EXPECT_EQ(quote("a\x1b[2J\n\xff\u009b\u00e9"), "\"a\\x1b[2J\\x0a\\xff\\xc2\\x9b\u00e9\"");
}

TEST(Text, ReadsSizes) {
  EXPECT_EQ(parse_bytes("1.5 GiB"), 3 * kGiB / 2);
  EXPECT_EQ(parse_bytes("2gb"), 2'000'000'000U);
  for (const char* wrong : {"", "lots", "-1MiB", "5 parsecs", "1e30"}) EXPECT_FALSE(parse_bytes(wrong)) << wrong;
}

}  // namespace
}  // namespace headrace
