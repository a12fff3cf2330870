#include "cluster/replica_round.h"
#include "gpu/gpu.h"

namespace headrace {

uint64_t ReplicaRound::total_rows() const {
  uint64_t total = 0;
  for (const RowRange& range : rows) total += range.end - range.first;
  return total;
}

Bytes ReplicaRound::encode() const {
  const Bytes head = serialise(spec, pass, rows);
  ArchiveWriter writer(reserve_on_huge_pages(head.size() + state.bytes() + state.all().size() * kKiB));
  writer.append(head);
  state.write([&](ByteView bytes) { writer.append(bytes); });
  return writer.take();
}

ReplicaRound ReplicaRound::decode(ByteView bytes) {
  ReplicaRound round;
  ArchiveReader reader(bytes);
  reader(round.spec, round.pass, round.rows);
  round.state = Parts::parse(reader.rest());
  return round;
}

Contribution ReplicaRound::run(const Workspace& workspace, const TrainSpec& train_spec, Dataset& dataset,
                               size_t shard) const {
  Context& context = workspace.context;
  context.budget().expect_more(Scan::bytes(dataset, train_spec.problem.shape) +
                               (1 + kMessagesHeld) * train_spec.trainer_bytes());
  Scan scan(context, dataset, *train_spec.transforms, train_spec.labels);
  if (train_spec.problem.holds_out_validation) scan.hold_out_validation();
  const std::unique_ptr<Trainer> trainer = train_spec.make_trainer(workspace);
  Replication& replication = *trainer->replication();
  const Reservation memory = context.budget().reserve(kMessagesHeld * state.bytes(), "sending the model");
  replication.replica_state().restore(state);

  const auto [first, end] = rows.at(shard);
  const Replica replica{shard, static_cast<double>(end - first) / static_cast<double>(total_rows())};
  replication.start_replica(replica);
  if (trainer->repeats()) dataset.expect_passes();
  if (workspace.gpu != nullptr) workspace.gpu->tier().admits = trainer->repeats();
  Pass own = trainer->placed(pass);
  if (own.shuffle_seed) own.shuffle_seed = combine(*own.shuffle_seed, shard);
  scan.run_row_range(own, first, end, [&](const Features& window, uint64_t) {
    if (trainer->wants_more_rows()) trainer->consume(window);
  });
  trainer->copy_to_host();
  return replication.contribution(replica, state);
}

}  // namespace headrace
