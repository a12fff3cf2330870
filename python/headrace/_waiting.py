"""Waits on a Dask cluster. Each can be interrupted, and says what it is waiting for once it has taken long."""

import concurrent.futures
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import dask.config
from dask.utils import parse_timedelta

from ._errors import Error, from_engine

T = TypeVar("T")

POLL_SECONDS = 0.1
_CLEAN_UP_SECONDS = 5


def _print_warning(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


class Waiter:
    """Every wait of one job goes through it. The defaults suit the program, which ends itself when interrupted."""

    def __init__(
        self,
        client: Any,
        is_cancelled: Callable[[], bool] = lambda: False,
        warn: Callable[[str], None] = _print_warning,
    ) -> None:
        self._client, self._is_cancelled, self._warn = client, is_cancelled, warn
        self._warning_seconds = parse_timedelta(dask.config.get("headrace.timeouts.warning", "60s"))
        self._reply_seconds = parse_timedelta(dask.config.get("headrace.timeouts.reply", "10m"))

    def begin(self, what: str, is_going_well: Callable[[], bool] = lambda: False) -> Callable[[], None]:
        """Returns what a waiting loop calls on each turn. That warns once, unless the wait `is_going_well`."""
        start = time.monotonic()
        next_look = start + self._warning_seconds

        def check() -> None:
            nonlocal next_look
            if self._is_cancelled():
                raise _interrupted()
            if self._client.status in ("closing", "closed"):
                raise ConnectionError("the connection to the scheduler was lost")
            if time.monotonic() < next_look:
                return
            if is_going_well():
                next_look = time.monotonic() + self._warning_seconds
            else:
                next_look = float("inf")
                self._warn(f"the job has waited {time.monotonic() - start:.0f} s for {what}, and goes on waiting")

        return check

    def ask(self, what: str, request: Callable[[], T], must_repeat: Callable[[], bool] = lambda: False) -> T:
        """Makes a request that needs no free worker, and so fails if no reply comes. Dask would wait for ever."""
        reply, check = _in_background(request), self.begin(what)
        deadline = time.monotonic() + self._reply_seconds
        while not concurrent.futures.wait([reply], POLL_SECONDS).done:
            check()
            if must_repeat():
                reply, deadline = _in_background(request), time.monotonic() + self._reply_seconds
            if time.monotonic() > deadline:
                raise from_engine(
                    4,
                    "cluster_timeout",
                    f"the job gave up after waiting {self._reply_seconds:g} s for {what}\n  Look at the logs of the "
                    "scheduler and the workers. If they are only slow, raise Dask's setting headrace.timeouts.reply.",
                )
        return reply.result()


def clean_up(*requests: Callable[[], object]) -> None:
    """Gives them a few seconds, and then leaves them to go on by themselves. No failure of theirs matters."""
    concurrent.futures.wait([_in_background(request) for request in requests], _CLEAN_UP_SECONDS)


def _in_background(request: Callable[[], T]) -> concurrent.futures.Future[T]:
    """On a daemon thread, since an executor's would keep Python from exiting."""
    reply = concurrent.futures.Future[T]()

    def work() -> None:
        try:
            reply.set_result(request())
        except BaseException as error:
            reply.set_exception(error)

    threading.Thread(target=work, name="headrace request", daemon=True).start()
    return reply


def _interrupted() -> Error:
    error = Error("interrupted", "interrupted")
    error._for_engine = (130, error.code, str(error))
    return error
