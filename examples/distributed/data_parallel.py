"""Data parallel, for a network that fits on one device: each rank has a copy of it, and rows of its own.

AllReduce averages the gradients, and the products are in bf16.

usage: torchrun --nproc-per-node 2 data_parallel.py DATA TARGET
"""

import sys

import torch
import torch.distributed as dist
from common import BATCH_SIZE, EMBEDDING, embedding, finish, layer, loss_of, start, train

from headrace import Batch
from headrace.torch import BatchDataset

data, target = sys.argv[1:]
device = start()
training = BatchDataset(data, target, batch_size=BATCH_SIZE // dist.get_world_size())
test = BatchDataset(data, target, rows="test")


class Network(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.tables = torch.nn.ModuleList(map(embedding, training.category_sizes.values()))
        width = len(training.dense_names) + EMBEDDING * len(self.tables)
        self.layers = torch.nn.Sequential(layer(width, 64, seed=1), torch.nn.ReLU(), layer(64, 1, seed=2))

    def forward(self, dense: torch.Tensor, codes: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([dense, *(table(codes[:, i]) for i, table in enumerate(self.tables))], dim=1))


def loss_on(batch: Batch) -> torch.Tensor:
    dense, codes, label = (
        torch.as_tensor(cells, device=device) for cells in (batch.dense, batch.categories, batch.label)
    )
    with torch.autocast(device.type, torch.bfloat16):
        return loss_of(network(dense, codes), label)


network = torch.nn.parallel.DistributedDataParallel(Network().to(device))
train(network, training, lambda batch: loss_on(batch).backward())

with torch.no_grad():
    finish(sum(loss_on(batch).item() * len(batch.dense) for batch in test), test.rows, device)
