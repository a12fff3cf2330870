"""Model parallel, for embedding tables that do not fit on one device: each rank has some tables, and rows of its own.

The ranks send their codes to the tables' owners, and get the embeddings back. The small layers are data parallel.

usage: torchrun --nproc-per-node 2 model_parallel.py DATA TARGET
"""

import sys

import torch
import torch.distributed as dist
from common import BATCH_SIZE, EMBEDDING, embedding, finish, layer, loss_of, start, train

from headrace import Batch
from headrace.torch import BatchDataset

data, target = sys.argv[1:]
device = start()
rank, ranks = dist.get_rank(), dist.get_world_size()
training = BatchDataset(data, target, batch_size=BATCH_SIZE // ranks)
test = BatchDataset(data, target, rows="test")

# Each table goes to the rank that has the least so far, the largest first.
sizes = list(training.category_sizes.values())
if len(sizes) < ranks:
    sys.exit(f"{ranks} ranks need at least as many category columns, and the table has {len(sizes)}")
columns_of: list[list[int]] = [[] for _ in range(ranks)]
for column in sorted(range(len(sizes)), key=lambda column: -sizes[column]):
    min(columns_of, key=lambda columns: sum(sizes[c] for c in columns)).append(column)
tables = torch.nn.ModuleList(embedding(sizes[column]) for column in columns_of[rank]).to(device)
width = len(training.dense_names) + EMBEDDING * len(sizes)
layers = torch.nn.parallel.DistributedDataParallel(
    torch.nn.Sequential(layer(width, 64, seed=1), torch.nn.ReLU(), layer(64, 1, seed=2)).to(device)
)


def exchange(cells: torch.Tensor, sent: list[int], received: list[int]) -> torch.Tensor:
    """Sends `sent[r]` cells to each rank r, and returns the `received[r]` that each has sent here."""
    result = cells.new_empty(sum(received))
    dist.all_to_all_single(result, cells.detach().flatten(), received, sent)
    return result


def loss_on(batch: Batch, learns: bool) -> float:
    dense, codes, label = (
        torch.as_tensor(cells, device=device) for cells in (batch.dense, batch.categories, batch.label)
    )
    rows_of = exchange(torch.full([ranks], len(dense), device=device), [1] * ranks, [1] * ranks).tolist()
    own_cells = [len(dense) * len(columns) for columns in columns_of]
    their_cells = [rows * len(tables) for rows in rows_of]
    wanted = exchange(torch.cat([codes[:, columns].flatten() for columns in columns_of]), own_cells, their_cells)
    found = torch.cat([table(wanted[i :: len(tables)]) for i, table in enumerate(tables)], dim=1)

    own_cells, their_cells = ([EMBEDDING * count for count in cells] for cells in (own_cells, their_cells))
    embedded = exchange(found, their_cells, own_cells).requires_grad_()
    by_column = {
        column: part.view(len(dense), -1, EMBEDDING)[:, i]
        for columns, part in zip(columns_of, embedded.split(own_cells), strict=True)
        for i, column in enumerate(columns)
    }
    loss = loss_of(layers(torch.cat([dense, *(by_column[column] for column in range(len(sizes)))], dim=1)), label)
    if learns:
        loss.backward()
        # The gradients go back the way that the embeddings came. They are averaged over the ranks, as the layers' are.
        found.backward(exchange(embedded.grad, own_cells, their_cells).view_as(found) / ranks)
    return float(loss.item())


train(torch.nn.ModuleList([tables, layers]), training, lambda batch: loss_on(batch, learns=True))

with torch.no_grad():
    finish(sum(loss_on(batch, learns=False) * len(batch.dense) for batch in test), test.rows, device)
