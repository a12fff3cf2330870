"""The store, for the user's own table functions."""

import functools
import inspect
import os
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol, Unpack, cast, overload

from . import _engine, _options, _stored_tables
from ._errors import UsageError, warn
from ._fingerprint import Fingerprint
from ._job import wait
from ._named_files import NamedFiles, Naming
from ._request import Request


class CacheInfo(NamedTuple):
    hits: int
    misses: int


class CachedFunction[**P, R](Protocol):
    __name__: str
    __wrapped__: Callable[P, R]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def __get__(self, instance: object, owner: type | None = None) -> "CachedFunction[..., R]": ...
    def cache_info(self) -> CacheInfo:
        """Counts this process's calls."""


class _Decorator(Protocol):
    def __call__[**P, R](self, function: Callable[P, R], /) -> CachedFunction[P, R]: ...


class _Call:
    """One call's use of the store."""

    def __init__(self, name: str, digest: str, files: NamedFiles, options: _options.Resources) -> None:
        self._name, self._digest, self._named = name, digest, files
        self._quiet = bool(options.get("quiet"))
        self._watch = _engine.Watch()
        self._store = _engine.FunctionCache(Request("cache stats", options).native(), self._watch, files.has_remote())

    def result(self, compute: Callable[[], object]) -> Any:
        try:
            return self._find_or_compute(compute)
        except BaseException:
            self._store.close()  # A traceback would keep its lock.
            raise

    def _find_or_compute(self, compute: Callable[[], object]) -> Any:
        files = self._files()
        key = self._digest + ascii(files)
        description = ascii(f"{self._name}({', '.join(name for name, _, _ in files[:3])})")[1:-1]
        while self._wait(lambda: self._store.open(key, description)):
            if (value := _stored_tables.read(self._store, self._watch, must_be_intact=False)) is not None:
                return value
        _stored_tables.write(self._store, compute(), self._name)
        changed = sorted({name for name, _, _ in set(files) ^ set(self._files())})
        self._wait(lambda: self._store.finish(not changed))
        if changed:
            warn(
                "source_changed",
                f'"{changed[0]}" changed while {self._name} ran, so its result was not cached. If it '
                "is an output, write it outside the function, or list its argument in cached(as_text=[...]).",
            )
        # What is returned is read back, so that it is the same whether or not it was cached.
        return _stored_tables.read(self._store, self._watch, must_be_intact=True)

    def _files(self) -> list[tuple[str, tuple[str, ...], str]]:
        """Each text that names files, with their paths and the digest of their contents."""
        named = self._named.find()
        return self._wait(
            lambda: [
                (text, tuple(paths), self._store.fingerprint(list(map(os.fsencode, paths)))) for text, paths in named
            ]
        )

    def _wait[T](self, call: Callable[[], T]) -> T:
        return wait(lambda _: call(), self._quiet, self._watch)


@overload
def cached[**P, R](function: Callable[P, R], /) -> CachedFunction[P, R]: ...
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
    variables that they read, in its arguments, or in the files that any of these name.

    ignore: arguments, variables and attributes that the result does not depend on.
    as_text: arguments that name no input file, though they may look so.
    The other options are cache_dir, cache_size, no_cache, threads and quiet.
    """
    if function is None:
        return functools.partial(cached, ignore=ignore, as_text=as_text, **options)
    if not callable(function):
        raise UsageError("cached takes a function\n  Give options by name, as in cached(cache_dir=...).", "bad_option")
    Request("cache stats", options)
    ignore, as_text = ([names] if isinstance(names, str) else names for names in (ignore, as_text))
    signature = inspect.signature(function)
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
                    fingerprint.add_argument(keyword, item, Naming.NONE if keyword in as_text else Naming.ARGUMENT)
        digest = fingerprint.finish(function)
        counts["calls"] += 1
        return _Call(getattr(function, "__qualname__", "the function"), digest, fingerprint.files, options).result(
            compute
        )

    cast(Any, wrapper)._ignored_variables = ignored_variables
    cast(Any, wrapper).cache_info = lambda: CacheInfo(counts["calls"] - counts["misses"], counts["misses"])
    return wrapper
