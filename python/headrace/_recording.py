"""Records what the process touches while a function runs.

The native log sees each library's calls to the C library. This adds what never gets there, such as `os.environ`.
"""

import contextlib
import ctypes
import functools
import glob
import importlib._bootstrap
import importlib.machinery
import multiprocessing.connection
import os
import pickle
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _engine
from ._code import is_users

Kind: TypeAlias = Literal[
    "look",  # At whether a path exists, at its size or its times, or at where it leads.
    "read",
    "list",
    "pattern",  # All the files in a folder, or that match a pattern, may have been read.
    "url",
    "replace",  # The function's own thread wrote the whole file.
    "write",  # Any other writing.
    "variable",  # One environment variable was read.
    "environment",  # The names of all of them were.
    "working_folder",
    "process",  # Work was given to another process, whose accesses cannot be seen. The name is its program, if known.
    "module",  # One of the user's was imported. Its values may come from anything that it read then.
    "memos",  # What `functools.cache` had remembered may have stood in for reading a file.
]
Stamp: TypeAlias = tuple[int, int, int, int, int] | None
"""A file's mode, inode, size, and times of modification and change, or None if there is no such file."""

# A notebook's kernel saves its history on a thread, while the cell runs.
_BYSTANDER_PACKAGES = ("IPython", "ipykernel")
# Even a pool of threads sends this through a pipe, to itself.
_WAKE_UP = pickle.dumps(None)
_DUCKDB_READER = re.compile(r"\b(read_\w+|\w+_scan|glob)\s*\(", re.IGNORECASE)


class Access(NamedTuple):
    kind: Kind
    name: str
    stamp: Stamp
    """As it was just before the access."""


def log(kind: Kind, name: str | bytes = "") -> None:
    """Tells any recording that is under way."""
    _engine.log_access(kind, os.fsencode(name))


def log_query(query: str) -> None:
    """The SQL worker expands the patterns of DuckDB's own readers, so they are expanded here too, in plain sight."""
    if _recordings == 0:
        return
    if query.startswith("@") and os.path.isfile(query[1:]):
        query = Path(query[1:]).read_text(errors="replace")
    if _DUCKDB_READER.search(query):
        for text in re.findall(r"'([^']*)'", query):
            glob.glob(os.path.expanduser(text), recursive=True)


@contextlib.contextmanager
def paused(pauses: bool = True) -> Iterator[None]:
    """Leaves this thread's accesses out of every recording."""
    was_paused = _engine.pause_logging(pauses)
    try:
        yield
    finally:
        _engine.pause_logging(was_paused)


@contextlib.contextmanager
def recording() -> Iterator[list[Access]]:
    """When the block ends, the list has the first access of each kind to each name, by any thread, in order."""
    accesses: list[Access] = []
    bystanders = [
        thread.native_id
        for thread in threading.enumerate()
        if thread.native_id
        and thread is not threading.current_thread()
        and type(thread).__module__.startswith(_BYSTANDER_PACKAGES)
    ]
    with _python_watched(), paused(False):
        _engine.watch_libraries()
        native = _engine.AccessLog(bystanders)
        try:
            yield accesses
        finally:
            for kind, name, stamp in native.close():
                text = os.fsdecode(name)
                # This evens out "a/./b/" and "a/b". It leaves "..", which may follow a link.
                accesses.append(Access(kind, str(Path(text)) if text.startswith("/") else text, stamp))


def _get_variable(original: Callable[..., Any], environment: object, name: Any) -> Any:
    if isinstance(name, str | bytes):
        log("variable", name)
    return original(environment, name)


def _list_variables(original: Callable[..., Any], environment: object) -> Any:
    log("environment")
    return original(environment)


def _send_to_process(original: Callable[..., Any], connection: object, message: Any) -> Any:
    if message != _WAKE_UP:
        log("process", "multiprocessing")
    return original(connection, message)


def _import(original: Callable[..., Any], name: str, *args: Any) -> Any:
    """An import searches many folders, and only the first time. What matters is a user's module itself."""
    with paused():
        module = original(name, *args)
    if (file := getattr(module, "__file__", None)) and is_users(name, file):
        log("pattern", file)
        log("module", name)
    return module


def _load_library(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    loaded = original(*args, **kwargs)
    _engine.watch_libraries()
    return loaded


_WATCHED: list[tuple[object, str, Callable[..., Any]]] = [
    (type(os.environ), "__getitem__", _get_variable),
    (type(os.environ), "__iter__", _list_variables),
    (multiprocessing.connection.Connection, "_send_bytes", _send_to_process),  # A pool may be running already.
    (importlib._bootstrap, "_find_and_load", _import),
    (importlib.machinery.ExtensionFileLoader, "create_module", _load_library),
    (ctypes.CDLL, "__init__", _load_library),
]
_recordings = 0
_recordings_lock = threading.Lock()
_originals = contextlib.ExitStack()


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs))


@contextlib.contextmanager
def _python_watched() -> Iterator[None]:
    """The wrappers are in place from the start of the first recording to the end of the last."""
    global _recordings
    with _recordings_lock:
        _recordings += 1
        if _recordings == 1:
            for owner, name, wrapper in _WATCHED:
                original = getattr(owner, name)
                _originals.callback(setattr, owner, name, original)
                setattr(owner, name, _wrapped(original, wrapper))
    try:
        yield
    finally:
        with _recordings_lock:
            _recordings -= 1
            if _recordings == 0:
                _originals.close()
