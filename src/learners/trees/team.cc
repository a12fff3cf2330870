#include "learners/trees/team.h"

#include "base/text.h"

namespace headrace {
namespace {

constexpr double kSecondsBetweenPosts = 1;
/// A large forest is posted less often, at about this many bytes a second.
constexpr double kPostedBytesPerSecond = 1 << 20;
constexpr int kMaxRestarts = 10;

}  // namespace

void boost_on_cluster(Context& context, const TreeJob& job, const TreeOptions& options, Boosting& progress,
                      const std::function<void()>& after_round) {
  DistributedDataset& spread = *job.dataset.spread();
  const std::optional<uint32_t> rounds = options.rounds ? options.rounds : job.problem.epochs;
  context.begin("boosting", rounds.value_or(1));
  const auto take = [&](ByteView bytes) {
    if (bytes.empty()) return;
    const uint64_t before = progress.rounds;
    progress = deserialise<Boosting>(bytes);
    after_round();
    context.advance(rounds ? static_cast<double>(progress.rounds - before) : 0,
                    (progress.rounds - before) * job.problem.rows.training());
  };
  for (int restarts = 0; restarts <= kMaxRestarts; ++restarts) {
    Round round{.work = TeamOrders::kName, .order = Round::Order::kTogether, .take = take, .on_post = take};
    for (const auto& [worker, task] : spread.by_worker()) round.tasks.push_back(task.on(job.dataset.table(), worker));
    const xgboost::Tracker tracker(context.workers()->cluster().host(), round.tasks.size());
    round.shared = serialise(TeamOrders{job.lesson, job.spares_validation, tracker.address(), progress});
    if (spread.run(std::move(round), 0, 0)) return;
    context.warn("worker_lost",
                 formatted("a worker was lost, so boosting goes on from round {} without it", progress.rounds));
  }
  throw Error(ErrorKind::kResources, "worker_lost", formatted("boosting lost a worker {} times", kMaxRestarts + 1),
              "If they ran out of memory, pass a --memory that they have free. Then go on with --resume.");
}

Bytes TeamMember::boost(Context& context, const TreeJob& job, const TreeOptions& options,
                        const std::function<void(Bytes)>& post) const {
  Boosting progress = orders_.start;
  Stopwatch since_post;
  headrace::boost(context, job, options, progress, [&] {
    const double pause =
        std::max(kSecondsBetweenPosts, static_cast<double>(progress.forest.bytes()) / kPostedBytesPerSecond);
    if (rank_ > 0 || since_post.seconds() < pause) return;
    post(serialise(progress));
    since_post = {};
  });
  return rank_ == 0 ? serialise(progress) : Bytes();
}

}  // namespace headrace
