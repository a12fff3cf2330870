"""What runs on a Dask cluster's workers."""

import collections
import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Iterator
from typing import Any, TypeAlias

import distributed
import numpy as np

from . import _engine
from ._errors import Error
from ._python_versions import Buffer

Note: TypeAlias = tuple[bytes, int, str]
"""What the engine says of a task, its number, and the address of its worker."""
Reply: TypeAlias = tuple[Buffer, list[Note]]

# If a driver dies, its job's memory comes back after this long.
_IDLE_SECONDS = 600
# The jobs that wait for their turn may hold this share of a worker's memory limit, beside the budget of half of it.
_RESTING_SHARE = 0.125
# A task that is cancelled for a moment may be wanted again.
_SECONDS_BETWEEN_LOOKS = 0.5
_LOOKS_BEFORE_STOPPING = 3


class _Session:
    """One job on one worker."""

    def __init__(self, worker: Any) -> None:
        self.is_busy = False
        self.held_bytes: int | None = 0
        """What it holds while it rests, or None if it has run a task since it last rested."""
        self.watch = _engine.Watch()
        self.engine: _engine.ClusterSession | None = None
        self.timer: threading.Timer | None = None
        self._worker = worker
        self._sent_before = worker.transfer_outgoing_bytes_total
        self._counted_until = time.time() + worker.scheduler_delay
        self._transfer_seconds = 0.0

    def traffic(self) -> tuple[float, int]:
        """Dask keeps only the latest transfers, so they are added up after every task."""
        logs = (self._worker.transfer_incoming_log, self._worker.transfer_outgoing_log)
        new = [entry for log in logs for entry in list(log) if entry["stop"] > self._counted_until]
        self._transfer_seconds += sum(entry["duration"] for entry in new)
        self._counted_until = max((entry["stop"] for entry in new), default=self._counted_until)
        return self._transfer_seconds, self._worker.transfer_outgoing_bytes_total - self._sent_before


_sessions: dict[tuple[str, str], _Session] = {}
_ended: collections.deque[str] = collections.deque(maxlen=64)
_sessions_lock = threading.Lock()
_turns: collections.defaultdict[str, threading.Lock] = collections.defaultdict(threading.Lock)
"""A worker runs one task at a time, of whichever job, with all of its threads and its one budget."""


def _make_room_for(session: _Session, worker: Any) -> None:
    """The worker's other jobs rest. If they then still hold too much, the oldest forget what they can rebuild."""
    with _sessions_lock:
        others = [other for (_, address), other in _sessions.items() if address == worker.address]
    room = (worker.memory_manager.memory_limit or math.inf) * _RESTING_SHARE
    for other in reversed(others):
        if other is session or other.engine is None:
            continue
        if other.held_bytes is None:
            with contextlib.suppress(Error):  # Its rows may have no room on disk.
                other.held_bytes = other.engine.rest()
        if other.held_bytes is None or other.held_bytes > room:
            other.engine, other.held_bytes = None, 0
        room -= other.held_bytes
    session.held_bytes = None


@contextlib.contextmanager
def _stopped_if_abandoned(worker: Any, session: _Session) -> Iterator[None]:
    """Dask cannot stop a thread. It only marks its task as cancelled, as when the driver has died."""
    key, has_ended = worker.get_current_task(), threading.Event()

    def watch() -> None:
        looks = 0
        while looks < _LOOKS_BEFORE_STOPPING and not has_ended.wait(_SECONDS_BETWEEN_LOOKS):
            looks = looks + 1 if getattr(worker.state.tasks.get(key), "state", "") == "cancelled" else 0
        if looks == _LOOKS_BEFORE_STOPPING:
            session.watch.cancel = True

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        has_ended.set()
        watcher.join()


@dataclasses.dataclass(frozen=True)
class Task:
    job_id: str
    job: bytes
    work: str
    number: int
    data: bytes
    part_names: list[str]
    shared: Buffer
    """Empty if it is too large to come with each task."""

    def __call__(self, table: Buffer, shared: Buffer | None, *parts: Buffer) -> Reply:
        worker = distributed.get_worker()
        key = (self.job_id, worker.address)
        with _sessions_lock:
            if self.job_id in _ended:
                raise Error("the job is over", "interrupted")
            session = _sessions.get(key) or _sessions.setdefault(key, _Session(worker))
            turn = _turns[worker.address]
        with turn, _stopped_if_abandoned(worker, session):
            if session.timer:
                session.timer.cancel()
            session.watch.cancel = self.job_id in _ended
            try:
                session.is_busy = True
                _make_room_for(session, worker)
                memory = worker.memory_manager.memory_limit or 0
                session.engine = session.engine or _engine.ClusterSession(
                    self.job, worker.state.nthreads, memory, session.watch
                )
                lent = dict(zip(self.part_names, parts, strict=True))
                message = self.shared if shared is None else shared
                result, note = session.engine.run(self.work, table, message, self.data, lent)
            except KeyboardInterrupt:
                raise Error("the task was stopped", "interrupted") from None
            finally:
                session.is_busy = False
                session.traffic()
                if key in _sessions:
                    session.timer = threading.Timer(_IDLE_SECONDS, _sessions.pop, (key, None))
                    session.timer.daemon = True
                    session.timer.start()
        return result, [(note, self.number, worker.address)]


@dataclasses.dataclass(frozen=True)
class Merge:
    work: str

    def __call__(self, first: Reply, second: Reply) -> Reply:
        return _engine.merge(self.work, first[0], second[0]), first[1] + second[1]


@dataclasses.dataclass(frozen=True)
class Constant:
    """Unlike scattered data, the result of a task comes back after its worker is lost."""

    value: bytes

    def __call__(self) -> bytes:
        return self.value


def as_parquet(frame: Any) -> Buffer:
    """Compact, and the same bytes wherever it is sent."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from ._tables import stream_of

    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(stream_of(frame, "data")[0]).combine_chunks(), sink, row_group_size=1 << 17)
    return np.frombuffer(sink.getvalue(), np.uint8)


def traffic(job_id: str, dask_worker: Any) -> tuple[float, int] | None:
    session = _sessions.get((job_id, dask_worker.address))
    return session.traffic() if session else None


def is_busy(job_id: str, dask_worker: Any) -> bool:
    session = _sessions.get((job_id, dask_worker.address))
    return session is not None and session.is_busy


def stop(job_id: str, dask_worker: Any) -> None:
    """Stops the task that is running, and lets go of the job's memory."""
    with _sessions_lock:
        _ended.append(job_id)
        session = _sessions.pop((job_id, dask_worker.address), None)
    if session:
        session.watch.cancel = True
        if session.timer:
            session.timer.cancel()
