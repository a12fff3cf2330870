#include "cluster/replicas.h"
#include "gpu/gpu.h"

namespace headrace {
namespace {

uint64_t size_of(const StateRegions& regions) {
  uint64_t bytes = 0;
  for (const auto& region : regions) bytes += region.size();
  return bytes;
}

}  // namespace

uint64_t run_replicas(Context& context, DistributedDataset& spread, Trainer& trainer, const ReplicaPlan& plan,
                      const CheckpointPlan& checkpoints) {
  const Reservation memory =
      context.budget().reserve(ReplicaRound::kMessagesHeld * size_of(trainer.replica_state()), "sending the model");
  return run_passes(context, trainer, checkpoints, [&](const Pass& pass, uint64_t rounds_done, const StepRunner& step) {
    std::vector<uint64_t> counts;
    uint64_t total = 0;
    for (size_t s = 0; s < spread.shards(); ++s)
      total += counts.emplace_back(Scan::rows_in(pass, plan.spares_validation, spread.rows_of(s)));
    std::vector<double> ends = counts.size() > 1 ? trainer.merge_points(total) : std::vector{1.0};
    ends.insert(ends.begin(), 0);
    context.begin(pass.name, 1);
    context.advance(ends.at(rounds_done), 0);
    for (size_t r = rounds_done + 1; r < ends.size(); ++r) {
      ReplicaRound round{plan, pass};
      uint64_t rows = 0;
      for (const uint64_t count : counts) {
        const auto at = [&](double share) { return static_cast<uint64_t>(share * static_cast<double>(count)); };
        rows += at(ends[r]) - at(ends[r - 1]);
        round.rows.emplace_back(at(ends[r - 1]), at(ends[r]));
      }
      if (rows == 0) continue;
      std::ranges::copy(trainer.replica_state(), std::back_inserter(round.state));
      Contribution merged;
      spread.fold(
          ReplicaRound::kName, round.encode(), [&](ByteView bytes) { merged = Contribution::decode(bytes); },
          ends[r] - ends[r - 1], rows);
      step(r, [&] {
        const InStage stage("reduce");
        trainer.absorb(merged, rows);
      });
    }
  });
}

Bytes ReplicaRound::encode() const {
  const Bytes head = serialise(plan.lesson, plan.spares_validation, pass.name, pass.rows, pass.shuffle_seed, rows,
                               uint64_t{state.size()});
  size_t bytes = head.size();
  for (const ByteView region : state) bytes += sizeof(uint64_t) + region.size();
  ArchiveWriter writer(with_room_for(bytes));
  writer.append(head);
  for (const ByteView region : state) writer(region);
  return writer.take();
}

ReplicaRound ReplicaRound::decode(ByteView bytes) {
  ReplicaRound round;
  ArchiveReader reader(bytes);
  uint64_t regions = 0;
  reader(round.plan.lesson, round.plan.spares_validation, round.pass.name, round.pass.rows, round.pass.shuffle_seed,
         round.rows, regions);
  for (uint64_t size = 0; regions > 0; --regions) {
    reader(size);
    round.state.push_back(reader.take(size));
  }
  return round;
}

Contribution ReplicaRound::run(Context& context, Scan& scan, Trainer& trainer, size_t shard) const {
  const StateRegions regions = trainer.replica_state();
  const Reservation memory = context.budget().reserve(kMessagesHeld * size_of(regions), "sending the model");
  for (size_t i = 0; i < regions.size(); ++i) {
    expect_intact(regions[i].size() == state.at(i).size(), "a worker's model differs in shape from the driver's");
    std::ranges::copy(state[i], regions[i].begin());
  }
  uint64_t total = 0;
  for (const auto& [first, end] : rows) total += end - first;
  const auto [first, end] = rows.at(shard);
  const Replica replica{shard, static_cast<double>(end - first) / static_cast<double>(total)};
  trainer.start_replica(replica);
  if (plan.spares_validation) scan.spare_validation();
  if (trainer.repeats()) scan.dataset().expect_passes();
  if (Gpu* gpu = context.gpu()) gpu->tier().admits = trainer.repeats();
  Pass own = trainer.placed(pass);
  if (own.shuffle_seed) own.shuffle_seed = combine(*own.shuffle_seed, shard);
  scan.run_stretch(own, first, end, [&](const Features& window, uint64_t) { trainer.consume(window); });
  trainer.copy_to_host();
  return trainer.contribution(replica, state);
}

}  // namespace headrace
