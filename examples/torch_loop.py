"""A PyTorch loop on headrace's input pipeline, for a binary target.

usage: python torch_loop.py DATA TARGET
"""

import sys

import torch

import headrace

data, target = sys.argv[1:]
training = headrace.batches(data, target=target, batch_size=1024, memory="512MiB")
test = headrace.batches(data, target=target, rows="test", memory="512MiB")

torch.manual_seed(0)
embeddings = torch.nn.ModuleList(torch.nn.Embedding(size, 8) for size in training.category_sizes.values())
for table in embeddings.parameters():
    torch.nn.init.normal_(table, std=0.01)
width = len(training.dense_names) + 8 * len(embeddings)
network = torch.nn.Sequential(torch.nn.Linear(width, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimiser = torch.optim.Adam([*embeddings.parameters(), *network.parameters()], lr=3e-3)


def loss_of(batch: headrace.Batch) -> torch.Tensor:
    dense, codes, label = map(torch.from_dlpack, (batch.dense, batch.categories, batch.label))
    inputs = torch.cat([dense, *(embed(codes[:, index]) for index, embed in enumerate(embeddings))], dim=1)
    return torch.nn.functional.binary_cross_entropy_with_logits(network(inputs)[:, 0], label)


for epoch in range(1, 3):
    for batch in training:
        optimiser.zero_grad()
        loss_of(batch).backward()
        optimiser.step()
    with torch.no_grad():
        total = sum(loss_of(batch).item() * len(batch.dense) for batch in test)
    print(f"epoch {epoch}: test log loss {total / test.rows:.4f}")
