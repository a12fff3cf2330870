"""What the three examples share: the process group, a network's parts, and the training loop."""

import os
from collections.abc import Callable

import torch
import torch.distributed as dist

from headrace import Batch
from headrace.torch import BatchDataset

EMBEDDING = 8
EPOCHS = 2
BATCH_SIZE = 1024  # Over all ranks.


def start() -> torch.device:
    """Joins the process group, and returns this rank's device: a GPU with NCCL, or else the CPU with Gloo."""
    has_gpus = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if has_gpus else torch.device("cpu")
    if has_gpus:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if has_gpus else "gloo")
    return device


def embedding(size: int) -> torch.nn.Embedding:
    table = torch.nn.Embedding(size, EMBEDDING)
    torch.nn.init.zeros_(table.weight)
    return table


def layer(inputs: int, outputs: int, seed: int) -> torch.nn.Linear:
    """The seed gives it the same first weights on whichever rank it is made."""
    torch.manual_seed(seed)
    return torch.nn.Linear(inputs, outputs)


def train(module: torch.nn.Module, batches: BatchDataset, find_gradients: Callable[[Batch], object]) -> None:
    """Takes an Adam step for each batch, at a rate that falls to zero."""
    optimiser = torch.optim.Adam(module.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, EPOCHS * len(batches))
    for _ in range(EPOCHS):
        for batch in batches:
            optimiser.zero_grad()
            find_gradients(batch)
            optimiser.step()
            schedule.step()


def loss_of(margins: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.binary_cross_entropy_with_logits(margins[:, 0].float(), label)


def finish(loss_sum: float, rows: int, device: torch.device) -> None:
    """Adds up every rank's share of the test loss, prints the mean, and ends the process."""
    totals = torch.tensor([loss_sum, rows], dtype=torch.float64, device=device)
    dist.all_reduce(totals)
    if dist.get_rank() == 0:
        print(f"test log loss {totals[0] / totals[1]:.4f}", flush=True)
    dist.barrier()
    dist.destroy_process_group()
    # A thread of Gloo's may still be freeing a tensor, and would abort a Python that is shutting down.
    os._exit(0)
