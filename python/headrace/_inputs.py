"""What a call's result depends on outside Python, and whether that has changed."""

import contextlib
import glob
import itertools
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from . import _engine
from ._recording import Access, Kind, Stamp, log, paused

Input: TypeAlias = tuple[Kind, str]

REMOTE = re.compile(r"(s3a?|gs|gcs|abfss?|hdfs|viewfs)://\w")
# The kernel's files and headrace's own differ on every run, and are no data.
_NO_INPUT = re.compile(r"^/(proc|sys|dev(?!/shm/|/stdin|/fd/))(/|$)|/headrace-store(/|$)|/\.headrace-")
_PASSED_OVER = {".git", ".ipynb_checkpoints", "__pycache__"}
_WRITING = {"replace", "write"}


class Inputs(NamedTuple):
    found: list[Input]
    """What the function used as it found it."""
    made: list[Input]
    """Files and folders that it looked for and then made. It would do the same if they were missing again."""


def inputs_of(accesses: list[Access], outputs: Collection[str], reads_times: bool) -> Inputs:
    """Leaves out what the function wrote for itself. `outputs` are paths that it has said are no input."""
    inputs = Inputs([], [])
    by_path: dict[str, dict[Kind, Stamp]] = {}
    for kind, name, stamp in accesses:
        if kind in ("variable", "environment", "working_folder", "pattern", "module"):
            inputs.found.append((kind, name))
        elif kind not in ("process", "url") and not _NO_INPUT.search(name):
            by_path.setdefault(name, {}).setdefault(kind, stamp)
    for path, stamps in by_path.items():
        kinds = [kind for kind in stamps if kind not in _WRITING]
        before_writing = list(itertools.takewhile(lambda kind: kind not in _WRITING, stamps))
        used_old_contents = any(kind != "look" and stamps[kind] for kind in before_writing)
        if _WRITING.isdisjoint(stamps):
            is_known_by_contents = "read" in kinds and not reads_times
            inputs.found.extend((kind, path) for kind in kinds if not (kind == "look" and is_known_by_contents))
        elif any(os.path.commonpath([path, output]) == output for output in outputs):
            continue
        elif used_old_contents:
            inputs.found.extend((kind, path) for kind in kinds if kind != "look")
        elif not os.path.exists(path):
            continue
        elif any(stamps[kind] is None for kind in before_writing):
            inputs.made.append(("list" if "list" in kinds else "read", path))
        elif "replace" not in stamps:
            inputs.found.extend((kind, path) for kind in kinds if kind != "look")
    return inputs


def changed_since(accesses: list[Access], inputs: Inputs) -> Iterator[str]:
    """The paths that are no longer as they were when the function used them."""
    found = set(inputs.found)
    for kind, path, stamp in accesses:
        if kind in ("look", "read", "list") and (kind, path) in found:
            now = _engine.stamp(os.fsencode(path), kind == "list")
            only_needs_a_folder = kind != "list" and _is_folder(stamp) and _is_folder(now)
            is_pipe = kind == "read" and stamp is not None and stat.S_ISFIFO(stamp[0])
            if is_pipe or (now != stamp and not only_needs_a_folder):
                yield path


def files_at(name: str) -> list[str]:
    """The files that a path or a pattern names. A URL stands for itself."""
    if REMOTE.match(name):
        return [name]
    if not re.search(r"\w", name) or len(name) > 4096 or "\0" in name:
        return []
    path = os.path.expanduser(name.removeprefix("file://"))
    matches = [path] if os.path.lexists(path) else glob.iglob(path, recursive=True)
    return sorted({file for match in matches for file in _walk(match, set())})


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # It has been removed.
        return ""


class Surroundings:
    """The files as they are now, and the rest as it was when a call began."""

    def __init__(
        self,
        hash_files: Callable[[list[str]], str],
        digest_of_module: Callable[[str], str | None],
        memos: str,
        reads_times: bool,
    ) -> None:
        self._hash_files, self._digest_of_module = hash_files, digest_of_module
        self._memos, self._reads_times = memos, reads_times
        with paused():
            self._variables = dict(os.environ)
            self._working_folder = _working_folder()

    def digest(self, inputs: Iterable[Input]) -> str:
        """It uses each input as the function did, so the recording of a function that calls this one has them too."""
        files: list[str] = []
        states = [(kind, name, self._state(kind, name, files)) for kind, name in inputs]
        return _engine.digest(ascii((states, self._hash_files(files))).encode())

    def _state(self, kind: Kind, name: str, files: list[str]) -> object:
        """Adds the files whose contents count to `files`."""
        if kind == "memos":
            return self._memos
        if kind == "module":
            return self._digest_of_module(name)
        if kind in ("variable", "environment", "working_folder"):
            log(kind, name)
            if kind == "variable":
                return self._variables.get(name)
            return sorted(self._variables) if kind == "environment" else self._working_folder
        if kind == "pattern":
            found = [path for path in files_at(name) if REMOTE.match(path) or _can_read(path)]
            files += found
            return found
        if (stamp := _engine.stamp(os.fsencode(name), False)) is None:
            return None, os.path.islink(name)
        details: object = None
        if kind == "list":
            with contextlib.suppress(OSError):
                entries = [entry for entry in os.scandir(name) if not _NO_INPUT.search(entry.path)]
                details = sorted((entry.name, entry.is_dir()) for entry in entries)
        elif kind == "read" and stat.S_ISREG(stamp[0]):
            if details := _can_read(name):
                files.append(name)
        elif kind == "look" and (self._reads_times or not _is_folder(stamp)):
            details = stamp
        return stat.S_IFMT(stamp[0]), os.path.realpath(name), details


def _is_folder(stamp: Stamp) -> bool:
    return stamp is not None and stat.S_ISDIR(stamp[0])


def _can_read(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError:
        return False
    return True


def _walk(path: str, visited: set[str]) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    elif os.path.isdir(path) and (real := os.path.realpath(path)) not in visited and os.access(path, os.R_OK):
        visited.add(real)
        for name in sorted(set(os.listdir(path)) - _PASSED_OVER):
            if not _NO_INPUT.search(inside := os.path.join(path, name)):
                yield from _walk(inside, visited)
