#include <latch>

#include "base/random.h"
#include "learners/linear/linear_model.h"
#include "serve/batching/batcher.h"
#include "serve/batching/packed_rows.h"
#include "serve/batching/response_cache.h"
#include "support.h"

namespace headrace {
namespace {

using std::chrono::hours;

std::optional<Reservation> ample_memory(uint64_t /*bytes*/) { return Reservation(); }

/// It predicts `slope` times x, plus the sum of the values in a list.
std::shared_ptr<ModelQueue> line(float slope) {
  ModelSpec model{.loss = default_loss(Task::kRegression)};
  model.target.task = Task::kRegression;
  model.transforms.inputs = {{"list", ColumnType::kList}, {"x", ColumnType::kFloat}};
  model.transforms.numbers = {{.input = 1, .scale = {.low = -1, .high = 1}}};
  model.transforms.sparse = {{.input = 0, .slots = 1}};
  const auto line = std::make_shared<LinearModel>(model, std::vector<float>{0, slope, 1}, std::vector<uint8_t>());
  return std::make_shared<ModelQueue>(vector_kernels(), line, ExtraOutputs(), std::make_shared<Statistics>());
}

/// Row r has x = (first + r) / 1024, and r % 3 quarters in its list.
Ticket ticket_of(size_t first, size_t rows, std::latch& answered) {
  Batch batch({{"list", ColumnType::kList}, {"x", ColumnType::kFloat}});
  for (; batch.rows < rows; ++batch.rows) {
    for (size_t item = 0; item < batch.rows % 3; ++item) batch.columns[0].push_value(item + 1, 0.25);
    batch.columns[0].end_cell();
    batch.columns[1].numbers.push_back(static_cast<double>(first + batch.rows) / 1024);
  }
  return {.rows = pack_rows(batch), .done = [&answered] { answered.count_down(); }};
}

void expect_answers(const Ticket& ticket, size_t first, size_t rows, double slope) {
  ASSERT_EQ(ticket.answers.size(), rows);
  for (size_t r = 0; r < rows; ++r)
    ASSERT_EQ(ticket.answers[r], slope * static_cast<double>(first + r) / 1024 + 0.25 * static_cast<double>(r % 3));
}

void expect_own_answers_from_any_thread(unsigned threads, MemoryBudget& budget) {
  const uint64_t available = budget.available();
  const std::array queues{line(1), line(2)};
  std::array<std::deque<std::latch>, 6> latches;
  {
    Batcher batcher({.threads = threads, .max_rows = 16, .max_queue = 100},
                    [&](uint64_t bytes) { return budget.try_reserve(bytes, 0); });
    std::vector<std::jthread> clients;
    for (size_t client = 0; client < latches.size(); ++client) {
      clients.emplace_back([&, client] {
        Random random(client);
        for (int request = 0; request < 1000; ++request) {
          const size_t first = random.below(900);
          const size_t rows = 1 + random.below(request % 10 == 0 ? 40 : 3);
          Ticket ticket = ticket_of(first, rows, latches[client].emplace_back(1));
          ASSERT_TRUE(batcher.submit(queues[request % 2], ticket));
          batcher.flush(std::chrono::microseconds(client % 2 * 500));
          latches[client].back().wait();
          expect_answers(ticket, first, rows, 1 + request % 2);
        }
      });
    }
    clients.clear();
    // The first call only starts a period in which no lane is used.
    for (const auto& queue : {queues[0], queues[1], queues[0], queues[1]}) batcher.release_idle_lanes(*queue);
  }
  EXPECT_EQ(queues[0]->statistics().counts().queue.count, 3000U);
  EXPECT_EQ(budget.available(), available);
}

TEST(Batcher, GivesEachRequestItsOwnAnswersFromAnyThreadAndItsMemoryBack) {
  MemoryBudget budget(kGiB, 0);
  expect_own_answers_from_any_thread(4, budget);
}

TEST(Batcher, AnswersAtAnyThreadCountWithoutSpareMemory) {
  MemoryBudget budget(kMiB, kMiB);
  expect_own_answers_from_any_thread(256, budget);
}

TEST(Batcher, WaitsUntilTheBatchIsFullOrItIsHurried) {
  const auto queue = line(1);
  std::latch full(4);
  std::latch rest(1);
  Batcher batcher({.max_rows = 8, .delay = hours(1), .max_queue = 100}, ample_memory);
  std::deque<Ticket> tickets;
  for (size_t t = 0; t < 5; ++t) {
    ASSERT_TRUE(batcher.submit(queue, tickets.emplace_back(ticket_of(t, 2, t < 4 ? full : rest))));
    batcher.flush();
  }
  full.wait();
  EXPECT_EQ(queue->statistics().counts().batch_rows.sum, 8U);
  batcher.hurry();
  rest.wait();
  EXPECT_EQ(queue->statistics().counts().batch_rows.count, 2U);
  for (size_t t = 0; t < 5; ++t) expect_answers(tickets[t], t, 2, 1);
}

TEST(Batcher, BatchesWhatQueuedWhileItWasBusyAndRefusesTheRest) {
  const auto queue = line(1);
  std::latch is_busy(1);
  std::latch may_go_on(1);
  std::latch answered(3);
  std::deque<Ticket> tickets;
  Batcher batcher({.max_rows = 100, .max_queue = 3}, ample_memory);
  tickets.emplace_back(ticket_of(0, 1, answered)).done = [&] {
    is_busy.count_down();
    may_go_on.wait();
  };
  ASSERT_TRUE(batcher.submit(queue, tickets[0]));
  batcher.flush();
  is_busy.wait();
  for (size_t t = 0; t < 4; ++t)
    EXPECT_EQ(batcher.submit(queue, tickets.emplace_back(ticket_of(t, 1, answered))), t < 3);
  may_go_on.count_down();
  answered.wait();
  EXPECT_EQ(queue->statistics().counts().by_batch_rows.at(3)[0].count, 1U);
}

Bytes rows_of(uint64_t key) { return serialise(key, std::string(key % 300, 'x')); }

std::vector<double> answers_of(uint64_t model, uint64_t key) {
  return std::vector<double>(1 + key % 4, static_cast<double>(key * 2 + model));
}

TEST(ResponseCache, NeverGivesAnotherRequestsOrModelsAnswer) {
  ResponseCache cache(128 * kKiB);
  std::atomic<int> hits = 0;
  {
    std::vector<std::jthread> clients;
    for (uint64_t client = 0; client < 4; ++client) {
      clients.emplace_back([&, client] {
        Random random(client);
        for (int request = 0; request < 20000; ++request) {
          const uint64_t model = random.below(2);
          const uint64_t key = random.below(1000);
          // The digests share the half that is hashed.
          const Digest digest{model, 7};
          std::vector<double> found(1 + key % 4);
          if (!cache.find(digest, rows_of(key), found)) {
            cache.insert(digest, rows_of(key), answers_of(model, key));
            continue;
          }
          ++hits;
          ASSERT_EQ(found, answers_of(model, key));
        }
      });
    }
  }
  EXPECT_GT(hits, 8000);
  EXPECT_LT(hits, 40000);
}

TEST(ResponseCache, KeepsWhatIsUsedWhileOthersPassThrough) {
  ResponseCache cache(kMiB);
  std::vector<double> found(1);
  for (const uint64_t key : {0, 4}) cache.insert({}, rows_of(key), answers_of(0, key));
  for (uint64_t key = 8; key < 100'000; ++key) {
    cache.insert({}, rows_of(key), answers_of(0, key));
    if (key % 100 == 0) {
      ASSERT_TRUE(cache.find({}, rows_of(0), found));
    }
  }
  EXPECT_FALSE(cache.find({}, rows_of(4), found));
}

TEST(ResponseCache, HoldsNothingThatIsTooLargeForIt) {
  for (const uint64_t bytes : {uint64_t{0}, 4 * kKiB}) {
    ResponseCache cache(bytes);
    std::vector<double> found(4);
    cache.insert({}, rows_of(299), answers_of(0, 299));
    EXPECT_FALSE(cache.find({}, rows_of(299), found));
  }
}

}  // namespace
}  // namespace headrace
