"""The store, for the user's own table functions."""

import functools
import inspect
import json
import os
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar, Unpack, cast, overload

from . import _engine, _options, _stored_tables
from ._errors import Error, UsageError, warn
from ._fingerprint import Fingerprint
from ._inputs import REMOTE, Input, Surroundings, changed_since, files_at, inputs_of
from ._job import wait
from ._python_versions import signature_of
from ._recording import Access, log, recording
from ._request import Request

T = TypeVar("T")
P = ParamSpec("P")
R = TypeVar("R")

# The engine itself looks at the files that it gives to its SQL worker. Libraries run the rest to probe the machine.
_HARMLESS_PROGRAMS = {"headrace-sql", "getconf", "ldconfig", "lscpu", "nproc", "nvidia-smi", "uname"}


class CacheInfo(NamedTuple):
    hits: int
    misses: int


class CachedFunction(Protocol[P, R]):
    __name__: str
    __wrapped__: Callable[P, R]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def __get__(self, instance: object, owner: type | None = None) -> "CachedFunction[..., R]": ...
    def cache_info(self) -> CacheInfo:
        """Counts this process's calls."""


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> CachedFunction[P, R]: ...


class _Call:
    """One call's use of the store.

    A result is stored with the list of its inputs, which are known only once the function has run. If those have
    changed, their present state is added to the key, and the search goes on from there.
    """

    def __init__(
        self, name: str, fingerprint: Fingerprint, ignores_processes: bool, options: _options.Resources
    ) -> None:
        self._name, self._fingerprint, self._ignores_processes = name, fingerprint, ignores_processes
        self._urls = [text for text in fingerprint.locations if REMOTE.match(text)]
        self._outputs = list(map(os.path.abspath, fingerprint.plain_texts))
        self._surroundings = Surroundings(
            self._hash_files, fingerprint.digest_of_module, fingerprint.memos, fingerprint.reads_times
        )
        self._quiet = bool(options.get("quiet"))
        self._watch = _engine.Watch()
        self._store = _engine.FunctionCache(Request("cache stats", options).native(), self._watch, bool(self._urls))

    def result(self, compute: Callable[[], object]) -> Any:
        try:
            return self._find_or_compute(compute)
        except BaseException:
            self._store.close()  # A traceback would keep its lock.
            raise

    def _find_or_compute(self, compute: Callable[[], object]) -> Any:
        for url in self._urls:
            log("url", url)
        named = self._named_files()
        key = self._fingerprint.digest + ascii(named)
        paths = [text for text in named if text not in self._urls]
        description = ascii(f"{self._name}({', '.join(paths[:3])})")[1:-1]
        while self._wait(functools.partial(self._store.open, key, description)):
            if (trailer := _stored_tables.read_trailer(self._store)) is None:
                continue
            if change := self._change_in(**json.loads(trailer)):
                key += change
            elif (value := _stored_tables.read(self._store, self._watch, must_be_intact=False)) is not None:
                return value
        with recording() as accesses:  # A stream reads its inputs only as it is stored.
            _stored_tables.write(self._store, compute(), self._name)
        self._finish(accesses, named)
        # What is returned is read back, so that it is the same whether or not it was cached.
        return _stored_tables.read(self._store, self._watch, must_be_intact=True)

    def _change_in(self, found: list[Input], digest: str, made: list[tuple[Input, str]]) -> str:
        """Describes how a stored result's inputs have changed. It is empty if they have not."""
        if (now := self._surroundings.digest(found)) != digest:
            return now
        for (kind, path), as_made in made:
            if os.path.exists(path) and self._surroundings.digest([(kind, path)]) != as_made:
                return ascii(path)
        return ""

    def _finish(self, accesses: list[Access], named: dict[str, str | None]) -> None:
        """Keeps the result, with its inputs, unless there is no telling when it would be stale."""
        inputs = inputs_of(accesses, self._outputs, self._fingerprint.reads_times)
        found: list[Input] = [*inputs.found, ("memos", "")] if self._fingerprint.memos else inputs.found
        made = [(one, self._surroundings.digest([one])) for one in inputs.made]
        trailer = {"found": found, "digest": self._surroundings.digest(found), "made": made}
        _stored_tables.write_trailer(self._store, json.dumps(trailer).encode())
        changed = [text for text, _ in named.items() ^ self._named_files().items()]
        changed += map(_shown, changed_since(accesses, inputs))
        unseen = self._unseen_input(accesses, named)
        self._wait(lambda: self._store.finish(not changed and not unseen))
        if changed:
            warn(
                "source_changed",
                f'"{changed[0]}" changed while {self._name} ran, so its result was not cached. If it '
                "is an output, write it outside the function, or list its argument in cached(as_text=[...]).",
            )
        elif unseen:
            warn("unseen_input", f"the result of {self._name} was not cached, because {unseen}")

    def _unseen_input(self, accesses: list[Access], named: dict[str, str | None]) -> str:
        programs = [name for kind, name, _ in accesses if kind == "process" and name not in _HARMLESS_PROGRAMS]
        if programs and not self._ignores_processes:
            return (
                f"there is no telling what the other process that it used ({programs[-1] or 'a fork or a shell'}) has "
                'read. If the arguments name all of that, pass cached(ignore=["subprocess"]).'
            )
        reads_unnamed_url = any(kind == "url" and not url.startswith(tuple(self._urls)) for kind, url, _ in accesses)
        if reads_unnamed_url or None in named.values():
            return "it uses a URL that is put together in the function, or cannot be read. Pass it as an argument."
        return ""

    def _named_files(self) -> dict[str, str | None]:
        """Each text that names files, with the digest of those, or None if they cannot be read."""
        digests: dict[str, str | None] = {}
        for text in filter(files_at, self._fingerprint.locations):
            try:
                digests[text] = self._surroundings.digest([("pattern", text)])
            except Error:
                digests[text] = None
        return digests

    def _hash_files(self, paths: list[str]) -> str:
        return self._wait(lambda: self._store.fingerprint(list(map(os.fsencode, paths)))) if paths else ""

    def _wait(self, call: Callable[[], T]) -> T:
        return wait(lambda _: call(), self._quiet, self._watch)


def _shown(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


@overload
def cached(function: Callable[P, R], /) -> CachedFunction[P, R]: ...
@overload
def cached(
    *, ignore: Collection[str] = (), as_text: Collection[str] = (), **options: Unpack[_options.Resources]
) -> _Decorator: ...
def cached(
    function: Callable[..., Any] | None = None,
    /,
    *,
    ignore: Collection[str] = (),
    as_text: Collection[str] = (),
    **options: Unpack[_options.Resources],
) -> Any:
    """Keeps the tables that a function returns in headrace's cache.

    It runs again when there is a change in its code, in that of the user's functions and classes that it uses, in the
    variables that they read, in its arguments, or in the files, folders and environment variables that it used.

    ignore: arguments, variables and attributes that the result does not depend on, and "subprocess" if other
        processes read nothing but what the arguments name.
    as_text: arguments that name no input file, though they may look so.
    The other options are cache_dir, cache_size, no_cache, threads and quiet.
    """
    if function is None:
        return functools.partial(cached, ignore=ignore, as_text=as_text, **options)
    if not callable(function):
        raise UsageError("cached takes a function\n  Give options by name, as in cached(cache_dir=...).", "bad_option")
    Request("cache stats", options)
    ignore, as_text = ([names] if isinstance(names, str) else names for names in (ignore, as_text))
    signature = signature_of(function)
    ignored_variables = set(ignore) - set(signature.parameters)
    counts = {"calls": 0, "misses": 0}

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        def compute() -> object:
            counts["misses"] += 1
            return function(*args, **kwargs)

        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        fingerprint = Fingerprint(ignored_variables)
        for name, value in bound.arguments.items():
            is_keywords = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            for keyword, item in value.items() if is_keywords else [(name, value)]:
                if keyword not in ignore and name not in ignore:
                    fingerprint.add_argument(keyword, item, may_name_files=keyword not in as_text)
        fingerprint.finish(function)
        counts["calls"] += 1
        name = getattr(function, "__qualname__", "the function")
        return _Call(name, fingerprint, "subprocess" in ignore, options).result(compute)

    cast(Any, wrapper)._ignored_variables = ignored_variables
    cast(Any, wrapper).cache_info = lambda: CacheInfo(counts["calls"] - counts["misses"], counts["misses"])
    return wrapper
