"""Pipeline parallel, for layers that do not fit on one device: each rank has some layers, and all see the same rows.

A batch is cut into microbatches, so that one rank works on the next while the rank after it has the one before.

usage: torchrun --nproc-per-node 2 pipeline_parallel.py DATA TARGET
"""

import sys

import torch
import torch.distributed as dist
from common import BATCH_SIZE, EMBEDDING, embedding, finish, layer, loss_of, start, train

from headrace import Batch
from headrace.torch import BatchDataset

LAYERS, WIDTH, MICROBATCHES = 4, 64, 4

data, target = sys.argv[1:]
device = start()
rank, ranks = dist.get_rank(), dist.get_world_size()
if ranks > LAYERS:
    sys.exit(f"the network has {LAYERS} layers, so it takes at most that many ranks")
is_first, is_last = rank == 0, rank == ranks - 1
# Every rank gets all rows: the first uses their features, and the last their labels.
training = BatchDataset(data, target, batch_size=BATCH_SIZE, rank=0, world_size=1)
test = BatchDataset(data, target, rows="test", rank=0, world_size=1)

tables = torch.nn.ModuleList(map(embedding, training.category_sizes.values() if is_first else [])).to(device)
widths = [len(training.dense_names) + EMBEDDING * len(training.category_sizes), *[WIDTH] * (LAYERS - 1), 1]
stage = torch.nn.Sequential()
for number in range(LAYERS * rank // ranks, LAYERS * (rank + 1) // ranks):
    stage.append(layer(widths[number], widths[number + 1], seed=number).to(device))
    if number < LAYERS - 1:
        stage.append(torch.nn.ReLU())


def receive(rows: int, source: int) -> torch.Tensor:
    cells = torch.empty(rows, WIDTH, device=device)
    dist.recv(cells, source)
    return cells


def loss_on(batch: Batch, learns: bool) -> float:
    """Takes all microbatches forward, and then all backward, as GPipe does. Only the last rank learns the loss."""
    parts = (
        torch.as_tensor(cells, device=device).chunk(MICROBATCHES)
        for cells in (batch.dense, batch.categories, batch.label)
    )
    done = []
    for dense, codes, label in zip(*parts, strict=True):
        if is_first:
            inputs = torch.cat([dense, *(table(codes[:, i]) for i, table in enumerate(tables))], dim=1)
        else:
            inputs = receive(len(dense), rank - 1).requires_grad_()
        outputs = stage(inputs)
        if is_last:
            outputs = loss_of(outputs, label) * len(dense) / len(batch.dense)
        else:
            dist.send(outputs.detach(), rank + 1)
        done.append((inputs, outputs))
    for inputs, outputs in done if learns else []:
        outputs.backward(None if is_last else receive(len(inputs), rank + 1))
        if not is_first:
            dist.send(inputs.grad, rank - 1)
    return sum(float(loss.item()) for _, loss in done) if is_last else 0


train(torch.nn.ModuleList([tables, stage]), training, lambda batch: loss_on(batch, learns=True))

with torch.no_grad():
    finish(sum(loss_on(batch, learns=False) * len(batch.dense) for batch in test), test.rows if is_last else 0, device)
