"""headrace's batches as a PyTorch dataset. Importing this module needs PyTorch."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed

from ._batches import Batch, Batches, SparseBatch, batches
from ._options import Data

__all__ = ["BatchDataset"]


class BatchDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """The batches of `headrace.batches`, which takes the same arguments, with tensors in place of arrays.

    Under torch.distributed, `rank` and `world_size` are by default those of the default process group. Give it to a
    DataLoader with `batch_size=None`.
    """

    def __init__(self, data: Data = None, target: str | None = None, **options: Any) -> None:
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        if is_distributed and not {"rank", "world_size"} & options.keys():
            options |= {"rank": torch.distributed.get_rank(), "world_size": torch.distributed.get_world_size()}
        self._arguments = {"data": data, "target": target, **options}
        self._batches: Batches | None = batches(**self._arguments)
        self._inherited: Batches | None = None
        # A DataLoader's worker has a copy of the dataset, and the epochs that it counts must count here too.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        self._length = len(self._batches)
        self.rows, self.classes = self._batches.rows, self._batches.classes
        self.dense_names = self._batches.dense_names
        self.category_sizes, self.sparse_sizes = self._batches.category_sizes, self._batches.sparse_sizes

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next iteration. Each iteration counts one by itself, so this is only for resuming."""
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return self._length

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_batches": None, "_inherited": None}

    def __iter__(self) -> Iterator[Batch]:
        worker = torch.utils.data.get_worker_info()
        # One reader has threads of its own, and more would repeat its rows.
        if worker is not None and worker.id > 0:
            return
        if worker is not None and self._inherited is None:
            self._inherited, self._batches = self._batches, None  # A fork lacks its threads, so it cannot close it.
        if self._batches is None:
            self._batches = batches(**self._arguments)
        self._batches.epoch = int(self._epoch)
        self._epoch += 1
        for dense, categories, sparse, label, weight in self._batches:
            bags = {name: SparseBatch(*map(torch.from_numpy, bag)) for name, bag in sparse.items()}
            label_tensor = None if label is None else torch.from_numpy(label)
            yield Batch(
                torch.from_numpy(dense), torch.from_numpy(categories), bags, label_tensor, torch.from_numpy(weight)
            )
