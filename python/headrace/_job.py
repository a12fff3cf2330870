"""Runs the engine on a thread of its own, so that the caller's stays free for Ctrl-C, warnings and progress."""

import atexit
import queue
import threading
from collections.abc import Callable, Collection, Generator
from typing import Any

from . import _engine
from ._errors import for_python, warn
from ._progress import Progress

# With the one that is being made and the one in use, as many as the engine's budget allows for.
_PIECES_AHEAD = 4


class Job[T]:
    """One call into the engine. It starts at once, and must be stopped."""

    def __init__(
        self,
        call: Callable[[_engine.Watch], T],
        quiet: bool,
        watch: _engine.Watch | None = None,
        muted: Collection[str] = (),
    ) -> None:
        self._muted = muted
        self._events: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._room = threading.Semaphore(_PIECES_AHEAD)
        self._progress = Progress(quiet)
        self._watch = watch or _engine.Watch()
        self._watch.cancel = False
        self._watch.post = self._post
        self._thread = threading.Thread(target=self._work, args=(call,), name="headrace", daemon=True)
        _running.add(self)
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
                        warn(value[0], for_python(value[1]))
                elif kind == "rows":
                    self._room.release()
                    yield value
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
        if self not in _running:
            return
        self._watch.cancel = True
        self._room.release(1 << 10)
        if self._thread is not threading.current_thread():  # A collection of garbage may happen anywhere.
            self._thread.join()
        self._watch.post = None
        self._watch.cancel = self._thread.is_alive()
        _running.discard(self)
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


def wait[T](call: Callable[[_engine.Watch], T], quiet: bool = False, watch: _engine.Watch | None = None) -> T:
    return Job(call, quiet, watch).finish()[0]


_running: set[Job[Any]] = set()


@atexit.register
def _stop_all() -> None:
    for job in list(_running):
        job.stop()
    _engine.shut_down()
