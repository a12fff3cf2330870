"""Runs the engine on a thread of its own, so that the caller's stays free for Ctrl-C, warnings and progress."""

import atexit
import os
import queue
import threading
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

from . import _engine
from ._errors import UsageError, warn_from_engine
from ._progress import Progress

T = TypeVar("T")

# With the one that is being made and the one in use, as many as the engine's budget allows for.
_PIECES_AHEAD = 4


class Mailbox:
    """What passes between a job's thread and its caller's."""

    def __init__(self) -> None:
        self.events: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._iterators: list[Iterator[Any]] = []

    def relayed(self, items: Iterator[T]) -> Iterator[T]:
        """An iterator for the job's thread, whose items are taken on the caller's, as sqlite requires."""
        self._iterators.append(items)
        return self._ask_for_each(len(self._iterators) - 1)

    def answer(self, number: int) -> None:
        self._answers.put(next(self._iterators[number], None))

    def close(self) -> None:
        """Fails a job that asks for more, and lets go of the iterators, so that they end on this thread too."""
        self._answers.put(InterruptedError("the job was stopped"))
        self._iterators.clear()

    def _ask_for_each(self, number: int) -> Iterator[Any]:
        while True:
            self.events.put(("next", number))
            if (item := self._answers.get()) is None:
                return
            if isinstance(item, InterruptedError):
                raise item
            yield item


class InThisProcess(Generic[T]):
    """An iterator over what this process's threads produce. A fork does not copy those, so there it is an error."""

    def __init__(self, items: Iterable[T]) -> None:
        self._items, self._process = iter(items), os.getpid()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if os.getpid() != self._process:
            raise UsageError(
                "a stream cannot be read in a process that was forked after it had started\n"
                "  Start it in the process that reads it.",
                "forked",
            )
        return next(self._items)


class Job(Generic[T]):
    """One call into the engine. It starts at once, and must be stopped."""

    def __init__(
        self,
        call: Callable[[_engine.Watch], T],
        quiet: bool,
        watch: _engine.Watch | None = None,
        muted: Collection[str] = (),
        mailbox: Mailbox | None = None,
    ) -> None:
        self._muted = muted
        self._mailbox = mailbox or Mailbox()
        self._events = self._mailbox.events
        self._room = threading.Semaphore(_PIECES_AHEAD)
        self._progress = Progress(quiet)
        self._watch = watch or _engine.Watch()
        self._watch.cancel = False
        self._watch.post = self._post
        self._thread = threading.Thread(target=self._work, args=(call,), name="headrace", daemon=True)
        with _running.lock:
            if _running.is_exiting and threading.current_thread() is not threading.main_thread():
                raise SystemExit  # Python is exiting, and would end the job's thread in the middle of the engine.
            _running.jobs.add(self)
            self._thread.start()

    def pieces(self) -> Generator[Any, None, T]:
        """Yields the rows that the call posts, and returns what it returns. However that ends, the job is stopped."""
        try:
            while True:
                kind, value = self._events.get()
                if kind == "progress":
                    self._progress.show(*value)
                elif kind == "warning":
                    if value[0] not in self._muted:
                        self._progress.erase()
                        warn_from_engine(*value)
                elif kind == "rows":
                    self._room.release()
                    yield value
                elif kind == "next":
                    self._mailbox.answer(value)
                elif kind == "failed":
                    raise value
                else:
                    return value  # type: ignore[no-any-return]
        finally:
            self.stop()

    def finish(self) -> tuple[T, list[Any]]:
        """What the call returns, and all the rows that it posts."""
        pieces, found = self.pieces(), []
        while True:
            try:
                found.append(next(pieces))
            except StopIteration as end:
                return end.value, found

    def stop(self) -> None:
        if self not in _running.jobs:
            return
        self._watch.cancel = True
        self._room.release(1 << 10)
        self._mailbox.close()
        if self._thread is not threading.current_thread():  # A collection of garbage may happen anywhere.
            self._thread.join()
        self._watch.post = None
        self._watch.cancel = self._thread.is_alive()
        _running.jobs.discard(self)
        self._progress.erase()

    def _post(self, kind: str, value: object) -> None:
        if kind == "rows" and not self._watch.cancel:
            self._room.acquire()
        self._events.put((kind, value))

    def _work(self, call: Callable[[_engine.Watch], T]) -> None:
        try:
            self._events.put(("done", call(self._watch)))
        except BaseException as error:
            self._events.put(("failed", error.with_traceback(None)))


def wait(call: Callable[[_engine.Watch], T], quiet: bool = False, watch: _engine.Watch | None = None) -> T:
    return Job(call, quiet, watch).finish()[0]


class _Running:
    """This process's jobs. They start under the lock, so that none is missed when Python exits."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: set[Job[Any]] = set()
        self.lock = threading.RLock()
        self.is_exiting = False


_running = _Running()
os.register_at_fork(after_in_child=_running.reset)  # The jobs are the parent's to stop.


@atexit.register
def _stop_all() -> None:
    with _running.lock:
        _running.is_exiting = True
    for job in list(_running.jobs):
        job.stop()
    _engine.shut_down()
