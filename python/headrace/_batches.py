"""The input pipeline by itself, for a training loop of the user's own."""

import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _engine, _options
from ._errors import UsageError
from ._job import InThisProcess, Job
from ._options import Data
from ._request import Request, documented

# What PyTorch's losses ignore.
_UNKNOWN_CLASS = -100


class SparseBatch(NamedTuple):
    """Words or a list, as torch.nn.EmbeddingBag takes them: a row's codes start at its offset."""

    codes: NDArray[np.int32]
    offsets: NDArray[np.int32]
    values: NDArray[np.float32]


class Batch(NamedTuple):
    """Each array is contiguous, writable and the caller's to keep, and crosses DLPack without a copy."""

    dense: NDArray[np.float32]
    categories: NDArray[np.int32]
    sparse: dict[str, SparseBatch]
    label: NDArray[Any] | None
    weight: NDArray[np.float32]


class Batches:
    """Each iteration is one epoch. A new one ends any that is unfinished."""

    def __init__(self, request: Request, shuffle: bool, drop_last: bool) -> None:
        self._watch = _engine.Watch()
        native = request.native()
        opening = Job(lambda watch: _engine.Batches(native, watch), request.quiet, self._watch, mailbox=request.mailbox)
        source = opening.finish()[0]
        self._source: _engine.Batches | None = source
        self._shuffle = shuffle
        self._job: weakref.ref[Job[None]] | None = None
        self.batch_size = source.batch_size
        self.epoch = 0
        """The next iteration's. With the seed, it sets the order."""
        layout = source.layout()
        self.rows, self.dense_names, self.category_sizes, self.sparse_sizes, self.classes = layout[:5]
        self._is_multiclass, all_rows = layout[5:]
        # Ranks wait for each other at every step, so all must have as many batches as the one with the most rows.
        fewest_rows, most_rows = all_rows // source.world_size, -(-all_rows // source.world_size)
        self._count = fewest_rows // self.batch_size if drop_last else -(-most_rows // self.batch_size)
        if self._count > fewest_rows:
            remedy = "Pass drop_last=True." if fewest_rows >= self.batch_size else "Use fewer ranks."
            raise UsageError(
                f"{all_rows:,} rows cannot give each of {source.world_size} ranks the same number of batches\n"
                f"  {remedy}",
                "bad_option",
            )

    def __len__(self) -> int:
        return self._count

    def _batch_sizes(self) -> Iterator[int]:
        """A rank that is a row short of its last batch takes that row from the batch before."""
        left = self.rows
        for later_batches in reversed(range(self._count)):
            size = min(self.batch_size, left - later_batches)
            left -= size
            yield size

    def __iter__(self) -> Iterator[Batch]:
        return InThisProcess(self._run_epoch())

    def _run_epoch(self) -> Iterator[Batch]:
        source, epoch = self._source, self.epoch if self._shuffle else None
        if source is None:
            raise UsageError("these batches are closed\n  Call headrace.batches() again.", "closed")
        self._stop()
        self.epoch += 1
        job = Job(lambda _: source.run(epoch), quiet=True, watch=self._watch)
        self._job = current = weakref.ref(job)
        sizes = self._batch_sizes()
        for piece in job.pieces():
            for batch in self._cut(sizes, *piece):
                yield batch
                if self._job is not current:
                    raise UsageError(
                        "these batches were closed or started again during this epoch\n"
                        "  For two loops at once, call headrace.batches() for each.",
                        "closed",
                    )

    def close(self) -> None:
        """Gives back the memory, which otherwise happens when this is dropped."""
        self._stop()
        self._source = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        features = (
            f"{len(self.dense_names)} dense, {len(self.category_sizes)} categorical, {len(self.sparse_sizes)} sparse"
        )
        return f"<headrace.Batches: {self.rows:,} rows in {len(self):,} batches; features: {features}>"

    def _stop(self) -> None:
        if job := self._job and self._job():
            job.stop()
        self._job = None

    def _cut(
        self, sizes: Iterator[int], dense: Any, categories: Any, sparse: Any, label: Any, weight: Any
    ) -> Iterator[Batch]:
        label = np.nan_to_num(label, nan=_UNKNOWN_CLASS).astype(np.int64) if self._is_multiclass else label
        first = 0
        while first < len(weight) and (size := next(sizes, 0)):
            rows = slice(first, first + size)
            bags = {}
            for name, (codes, offsets, values) in zip(self.sparse_sizes, sparse, strict=True):
                cells = slice(offsets[first], offsets[rows.stop])
                bags[name] = SparseBatch(codes[cells], offsets[rows] - cells.start, values[cells])
            yield Batch(dense[rows], categories[rows], bags, None if label is None else label[rows], weight[rows])
            first += size


@documented("batches")
def batches(
    data: Data = None,
    target: str | None = None,
    *,
    batch_size: int | None = None,
    shuffle: bool | None = None,
    drop_last: bool = False,
    **options: Unpack[_options.Batches],
) -> Batches:
    """Split, transformed and prefetched batches from the cache, as NumPy arrays.

    They are of the training rows, shuffled, or with rows="test" of the test rows, in order. With `rank` and
    `world_size`, each process gets its own rows, in the same number of batches.
    """
    if options.get("rank") is None and options.get("world_size") not in (None, 1):
        raise UsageError("world_size needs rank\n  Give each process a rank of its own, from 0.", "missing_option")
    request = Request("batches", {"DATA": data, "target": target, "batch_size": batch_size, **options})
    return Batches(request, options.get("rows") != "test" if shuffle is None else shuffle, drop_last)
