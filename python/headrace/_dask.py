"""The driver's side of a Dask cluster. The engine says what runs where, and Dask runs it, moves it and retries it."""

import collections
import contextlib
import ipaddress
import pickle
import socket
import time
import uuid
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import CancelledError
from typing import Any, TypeAlias

import dask.config
import distributed
from dask.delayed import delayed
from distributed.comm.addressing import get_address_host, get_address_host_port

from . import _engine, _worker
from ._errors import Error, from_engine
from ._waiting import POLL_SECONDS, Waiter, clean_up

Events: TypeAlias = Generator[tuple[Any, ...]]
TaskSpec: TypeAlias = tuple[bytes, str, list[str]]
"""Its input, its worker, and the parts of frames that it reads."""

_PREFIX = "headrace"
_CONNECT_SECONDS = 10
_MOST_INLINE_BYTES = 1 << 20
_MOST_RESENDS = 10


class DaskCluster:
    """One job. Its rounds are generators of what the engine's Cluster reports: waiting, done and result."""

    def __init__(self, address: str, client: Any, frames: Mapping[str, Any], watch: _engine.Watch | None) -> None:
        self._owns_client = client is None
        if client is None and address.startswith("tls://") and not dask.config.get("distributed.comm.tls.ca-file"):
            names = ", ".join(
                f"DASK_DISTRIBUTED__COMM__TLS__{name}" for name in ("CA_FILE", "CLIENT__CERT", "CLIENT__KEY")
            )
            raise from_engine(2, "no_scheduler", f"{address} needs certificates\n  Name their files in {names}.")
        try:
            if client is None:  # A client whose address is malformed takes long to close.
                get_address_host_port(address)
            self._client = client or distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            message = f"cannot reach a Dask scheduler at {address}: {error}"
            raise from_engine(2, "no_scheduler", f"{message}\n  Give its address as in tcp://host:8786.") from None
        self._waiter = _waiter_for(self._client, watch)
        self._frames = frames
        self._id = f"{_PREFIX}-{uuid.uuid4().hex}"
        self._job = b""
        self._places: dict[str, tuple[str, ...]] = {}
        self._parts: dict[str, Any] = {}
        self._table: tuple[bytes, Any] | None = None
        self._futures: weakref.WeakSet[Any] = weakref.WeakSet()
        self._keys = self._surveys = 0
        self._call = _portable_call()
        self._wake_up: Any = None
        self._bytes_sent = self._bytes_received = 0

    def start(self, job: bytes) -> None:
        self._job = job
        # A stolen task would decode its rows again on the thief, which costs far more than Dask can know.
        self._ask_scheduler(
            self._client.run_on_scheduler,
            lambda prefix: __import__("distributed.stealing").stealing.fast_tasks.add(prefix),
            _PREFIX,
        )

    def close(self) -> None:
        self._parts.clear()
        self._table = self._wake_up = None
        with contextlib.suppress(Exception):
            _release(self._futures)  # A traceback may keep them, and Dask would keep their results.
        job_id = self._id
        clean_up(lambda: self._client.run(_worker.stop, job_id, on_error="ignore"))
        if self._owns_client:
            clean_up(self._client.close)

    def workers(self) -> list[str]:
        alive = list(self._ask_scheduler(self._client.nthreads))
        if new := [address for address in alive if address not in self._places]:
            self._meet(new)
        if not alive and (self._wake_up is None or self._wake_up.done()):
            # An adaptive cluster starts workers only for tasks that are waiting.
            self._wake_up = self._submit(_worker.Constant(b""))
        return sorted((address for address in alive if address in self._places), key=self._places.__getitem__)

    def parts_of(self, location: str) -> list[str]:
        if location not in self._frames:
            return []
        prefix = f"{location} partition "
        if f"{prefix}0" not in self._parts:
            convert = pickle.dumps(_worker.as_parquet)
            parts = [delayed(self._call)(convert, part) for part in self._frames[location].to_delayed()]
            self._parts.update({f"{prefix}{index}": part for index, part in enumerate(self._client.compute(parts))})
        return [name for name in self._parts if name.startswith(prefix)]

    def traffic(self) -> tuple[int, int, dict[str, tuple[float, int]]]:
        workers = self._ask_workers(_worker.traffic, self._id)
        return self._bytes_sent, self._bytes_received, {name: counts for name, counts in workers.items() if counts}

    def merged(self, work: str, table: bytes, shared: Any, tasks: list[TaskSpec]) -> Events:
        for _ in range(_MOST_RESENDS):
            submit = self._submitter(work, table, shared, len(tasks))
            level = [(submit(number, task), task[1]) for number, task in enumerate(tasks)]
            pending = [future for future, _ in level]
            while len(level) > 1:
                pairs = zip(level[::2], level[1::2], strict=True)
                level = [
                    (self._submit(_worker.Merge(work), left, right, worker=worker), worker)
                    for (left, worker), (right, _) in pairs
                ]
            del submit
            with contextlib.suppress(CancelledError):  # `shared` was lost, or the client has reconnected.
                yield from self._collect(level[0][0], pending, len(tasks))
                return
        raise _lost_too_often()

    def each(self, work: str, table: bytes, shared: Any, tasks: list[TaskSpec]) -> Events:
        """Only a few run ahead, so that results do not pile up on the workers."""
        done, ahead = 0, 2 * max(len(self._places), 1)
        for _ in range(_MOST_RESENDS):
            submit = self._submitter(work, table, shared, len(tasks))
            running: collections.deque[Any] = collections.deque()
            with contextlib.suppress(CancelledError):
                while done < len(tasks):
                    running.extend(
                        submit(n, tasks[n]) for n in range(done + len(running), min(done + ahead, len(tasks)))
                    )
                    yield from self._collect(running.popleft(), [], done)
                    done += 1
                return
        raise _lost_too_often()

    def _ask_scheduler(self, request: Callable[..., Any], *arguments: Any) -> Any:
        return self._waiter.ask("the scheduler to reply", lambda: request(*arguments))

    def _ask_a_worker(self, what: str, request: Callable[[], Any]) -> Any:
        """A frozen worker never replies, so the request is made again whenever the scheduler has dropped a worker."""

        def has_lost_a_worker() -> bool:
            lost = self._places.keys() - self._ask_scheduler(self._client.nthreads).keys()
            for address in lost:
                del self._places[address]
            return bool(lost)

        return self._waiter.ask(what, request, has_lost_a_worker)

    def _ask_workers(self, function: Callable[..., Any], *arguments: Any, workers: list[str] | None = None) -> Any:
        """What the function returns on each worker that is still there."""
        return self._ask_a_worker(
            "every worker to reply",
            lambda: self._client.run(function, *arguments, workers=workers, on_error="ignore"),
        )

    def _busy_workers(self) -> set[str]:
        """Those that are running a task of this job."""
        return {worker for worker, is_busy in self._ask_workers(_worker.is_busy, self._id).items() if is_busy}

    def _meet(self, addresses: list[str]) -> None:
        """Checks their versions, and notes where their caches are."""

        def introduce(dask_worker: Any) -> tuple[str, ...]:  # It goes by value, so it needs no headrace there.
            import os
            import socket

            try:
                version = __import__("headrace").__version__
            except ImportError:
                version = ""
            return version, socket.gethostname(), os.environ.get("HEADRACE_CACHE_DIR", ""), str(dask_worker.name)

        ours = __import__("headrace").__version__
        for address, (version, *place) in self._ask_workers(introduce, workers=addresses).items():
            if version != ours:
                found = f"headrace {version}" if version else "no headrace"
                message = f"the worker {address} has {found}, and the driver has {ours}"
                raise from_engine(2, "version_mismatch", f"{message}\n  Install the same version on every machine.")
            self._places[address] = tuple(place)

    def _submit(self, function: Any, *arguments: Any, worker: str = "", rank: int = 0, may_move: bool = False) -> Any:
        """Lower ranks run first. Merges come before all tasks, and those in order, so that few results wait at once."""
        self._keys += 1
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        key = (f"read_{self._id}" if may_move else self._id, self._keys)
        future = self._client.submit(
            self._call, pickle.dumps(function), *arguments, key=key, priority=1 / (1 + rank), **place
        )
        self._futures.add(future)
        return future

    def _submitter(self, work: str, table: bytes, shared: Any, count: int) -> Any:
        """Sends what the tasks have in common, and returns a function that submits one of them."""
        if self._table is None or self._table[0] != table or self._table[1].cancelled():
            self._table = table, self._submit(_worker.Constant(table))
            self._bytes_sent += len(table)
        table_future = self._table[1]
        is_inline = shared.nbytes * count <= _MOST_INLINE_BYTES
        scattered = None if is_inline else self._scatter(shared)
        inline = shared.tobytes() if is_inline else b""
        # A cluster that had no worker is still growing, and its new workers should take a share of the first reading.
        may_move = work == "survey" and self._wake_up is not None and self._surveys == 0
        self._surveys += work == "survey"

        def submit(number: int, spec: TaskSpec) -> Any:
            data, worker, part_names = spec
            self._bytes_sent += len(data) + len(inline)
            task = _worker.Task(self._id, self._job, work, number, data, part_names, inline)
            return self._submit(
                task,
                table_future,
                scattered,
                *map(self._parts.get, part_names),
                worker=worker,
                rank=1 + number,
                may_move=may_move,
            )

        return submit

    def _scatter(self, shared: Any) -> Any:
        """To one worker, from which it spreads to the others."""
        self._bytes_sent += shared.nbytes
        for _ in range(_MOST_RESENDS):
            with contextlib.suppress(OSError):  # That worker has just died.
                future = self._ask_a_worker(
                    "a worker to take the model",
                    lambda: self._client.scatter(shared, hash=False, direct=self._is_direct()),
                )
                self._futures.add(future)
                return future
            time.sleep(POLL_SECONDS)
        raise _lost_too_often()

    def _is_direct(self) -> bool | None:
        """Workers on this machine's loopback can surely be reached without the scheduler."""
        places = self._places.items()
        return all(place[0] == socket.gethostname() and _is_loopback(address) for address, place in places) or None

    def _collect(self, future: Any, pending: list[Any], total: int) -> Events:
        """Waits for a reply. The futures of `pending` are dropped as they finish, since each holds a result."""
        check = self._waiter.begin("a worker to be free for its tasks", lambda: bool(self._busy_workers()))
        while not future.done():
            pending[:] = [other for other in pending if not other.done()]
            check()
            yield "waiting", total - len(pending)
            _pause_for(future)
        pending.clear()
        try:
            result, notes = self._ask_a_worker(
                "a worker to send its result", lambda: self._client.gather(future, direct=self._is_direct())
            )
        except CancelledError:
            raise
        except Exception as error:
            raise _explained(error) from None
        self._bytes_received += memoryview(result).nbytes
        for note in notes:
            yield "done", *note
        yield "result", result


def _portable_call() -> Callable[..., Any]:
    """A scheduler unpickles every task. This function goes by value, so the scheduler needs no headrace."""

    def call(function: bytes, *arguments: Any) -> Any:
        return pickle.loads(function)(*arguments)

    return call


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(get_address_host(address)).is_loopback
    except ValueError:
        return False


def _waiter_for(client: Any, watch: _engine.Watch | None) -> Waiter:
    """A job that Python started has a watch, through which it is cancelled and gives warnings."""
    if watch is None or (post := watch.post) is None:
        return Waiter(client)
    return Waiter(client, lambda: watch.cancel, lambda message: post("warning", ("cluster_wait", message)))


def _release(futures: Iterable[Any]) -> None:
    """Not `Client.cancel`: if it meets a task that is already released, the scheduler drops the whole client."""
    for future in list(futures):
        future.release()


def _pause_for(future: Any) -> None:
    with contextlib.suppress(TimeoutError, CancelledError):
        future.exception(POLL_SECONDS)


def _lost_too_often() -> BaseException:
    return from_engine(4, "worker_lost", "the cluster keeps losing workers\n  Look at their logs, and run again.")


def _explained(error: BaseException) -> BaseException:
    if isinstance(error, distributed.KilledWorker):
        remedy = f"If they ran out of memory, pass a {_engine.mention('--memory')} that each has free."
        return from_engine(4, "worker_lost", f"one task has lost several workers\n  {remedy}")
    if isinstance(error, Error) and error._for_engine is None:
        return from_engine(3, error.code, str(error))
    return error
