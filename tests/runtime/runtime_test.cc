#include <numeric>

#include "base/random.h"
#include "runtime/ordered_sink.h"
#include "runtime/parallel_stage.h"
#include "runtime/worker_states.h"
#include "support.h"

namespace headrace {
namespace {

TEST(ThreadPool, RunsEachIndexOnceOnTheAllowedWorkers) {
  MemoryBudget budget(kGiB, 0);
  ThreadPool pool(8, budget);
  for (size_t round = 0; round < 500; ++round) {
    std::vector<int> runs(round % 37);
    const auto workers = static_cast<unsigned>(round % 8 + 1);
    pool.for_each(runs.size(), workers,
                  [&](size_t index, unsigned worker) { runs[index] += worker < workers ? 1 : 100; });
    ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
  }
}

TEST(ThreadPool, ReportsTheEarliestFailure) {
  MemoryBudget budget(kGiB, 0);
  ThreadPool pool(4, budget);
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
  MemoryBudget budget(kGiB, 0);
  ThreadPool pool(4, budget);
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
  MemoryBudget budget(kGiB, 0);
  ThreadPool pool(4, budget);
  OrderedSink<int> sink(1, [](int) {});
  const auto body = [&](size_t task, unsigned) {
    sink.run(task, [&] {
      for (int i = 0; i < 5; ++i) sink.push(task, i, 1);
      if (task == 7) throw std::out_of_range("seven");
    });
  };
  EXPECT_THROW(pool.for_each(50, 4, body), std::out_of_range);
}

TEST(MemoryBudget, ReclaimsBeforeItRefuses) {
  MemoryBudget budget(100 * kMiB, 10 * kMiB);
  std::optional<Reservation> spare = budget.try_reserve(80 * kMiB, 0);
  const MemoryBudget::Reclaimer reclaimer(budget, MemoryBudget::Reclaimer::Kind::kCache, [&] { spare.reset(); });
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

using Stages = WithFolder;

TEST_F(Stages, IdleWorkersGiveWayToWhatTheJobNeeds) {
  Context job = context(64, 100 * kMiB);
  WorkerStates<int> states(job, 4 * kMiB, "scratch", [] { return 0; });
  EXPECT_EQ(job.budget().unreserved(), 96 * kMiB);
  EXPECT_GT(states.prepare(64), 4U);
  EXPECT_EQ(job.budget().available(), 96 * kMiB);
  {
    const Reservation everything = job.budget().reserve(96 * kMiB, "the model");
    EXPECT_EQ(states.prepare(64), 1U);
    states.for_each(10, [](size_t, int& runs) { ++runs; });
    EXPECT_EQ(states[0], 10);
  }
  EXPECT_GT(states.prepare(64), 4U);
}

TEST_F(Stages, ARefusalOnManyWorkersLosesAndRepeatsNoItem) {
  Context job = context(8, 100 * kMiB);
  std::vector<size_t> delivered;
  run_tasks_in_order<size_t>(
      job, {40, 10 * kMiB}, kMiB,
      [&](size_t task, const Push<size_t>& push) {
        for (size_t i = 0; i < 5; ++i) {
          // The largest reservation fits in the budget only when the stage has a single worker.
          uint64_t bytes = 0;
          if (task == 11 && i == 3) bytes = 30 * kMiB;
          if (task == 29 && i == 3) bytes = 88 * kMiB;
          const Reservation memory = job.budget().reserve(bytes, "a long row");
          push(task * 5 + i, 1);
        }
      },
      [&](size_t item) { delivered.push_back(item); });
  std::vector<size_t> wanted(200);
  std::iota(wanted.begin(), wanted.end(), 0);
  EXPECT_EQ(delivered, wanted);
}

TEST_F(Stages, WhatOneWorkerCannotFitIsRefused) {
  Context job = context(8, 100 * kMiB);
  const auto run = [&](size_t) { std::ignore = job.budget().reserve(95 * kMiB, "a long row"); };
  EXPECT_THROW(run_tasks(job, {40, 10 * kMiB}, run), Error);
}

}  // namespace
}  // namespace headrace
