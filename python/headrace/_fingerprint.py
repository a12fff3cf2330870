"""The digest of a call: its arguments, and the code and variables that it may reach."""

import collections
import contextlib
import functools
import gc
import hashlib
import importlib
import io
import logging
import os
import re
import sys
import threading
import time
import types
from collections.abc import Callable, Collection, Iterator, Mapping, MappingView
from typing import Any

import numpy as np
import pyarrow as pa

from . import _engine
from ._code import is_users, uses_of
from ._errors import UsageError
from ._inputs import REMOTE
from ._model import Model
from ._python_versions import Buffer, annotations_of
from ._tables import is_a

# The environment is among these because the variables that are read from it are recorded.
_HARMLESS = (logging.Logger, logging.LoggerAdapter, type(threading.Lock()), type(threading.RLock()), type(os.environ))
_MEMO = type(functools.cache(abs))
_KNOWN_BY_NAME = (type, types.FunctionType, types.MemberDescriptorType, types.GetSetDescriptorType)
_CLASS_BOOKKEEPING = re.compile(r"_abc_impl|_value2member_map_|__\w+__")
# How pandas, Polars and DuckDB name a variable inside a query.
_MENTION = re.compile(r'(?:@|\b(?:from|join)\s+"?)(\w+)', re.IGNORECASE)
_LOOKUPS = {"getattr", "vars", "globals", "eval", "getmembers", "__dict__"}
_FILE_TIMES = re.compile(r"(get|st_)[mc]time(_ns)?")
_WRAPPER_MACHINERY = {"cache_info", "cache_parameters", "register", "dispatch", "registry", "_clear_cache"}


class _Sink(io.RawIOBase):
    def __init__(self, fingerprint: "Fingerprint") -> None:
        self._fingerprint = fingerprint

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        self._fingerprint.note(_engine.digest(data))
        return memoryview(data).nbytes


class Fingerprint:
    """Equal digests mean equal values, in any process. Whatever it cannot be sure of is an error."""

    def __init__(self, ignored: Collection[str]) -> None:
        """`ignored` are names of variables and attributes."""
        self.digest = ""
        self.locations: dict[str, None] = {}
        """The texts in arguments, which may name files, and the URLs anywhere, whose reading cannot be recorded."""
        self.plain_texts: list[str] = []
        """The texts in the arguments that name no input."""
        self.memos = ""
        """The digest of what the user's functions under `functools.cache` remember, if they remember anything."""
        self.reads_times = False
        """Whether the code asks when a file was changed. Otherwise a file that it reads counts by its contents."""
        self._ignored = set(ignored)
        self._hash = hashlib.blake2b(repr((sys.version_info[:2], time.tzname, time.timezone)).encode())
        self._visited: dict[int, tuple[int, object]] = {}
        self._open: list[int] = []
        self._place = ("", "")
        self._texts: list[str] | None = None  # Those of the argument that is being added.
        self._memos: dict[int, Any] = {}
        self._query_words: set[str] = set()
        self._names: set[str] = set()  # That any of the code uses.
        self._mentions: set[str] = set()
        self._namespaces: dict[int, tuple[Mapping[str, Any], bool]] = {}  # Each with whether the code holds it.

    def note(self, *plain: object) -> None:
        self._hash.update(ascii(plain).encode())

    def add_argument(self, name: str, value: object, may_name_files: bool) -> None:
        texts: list[str] = []
        with self._at("argument", name), self._collecting(texts):
            if _has_only_identity(value):
                raise self._refusal(value, "has nothing but its identity")
            self.note(name)
            self.add(value)
        if not may_name_files:
            self.plain_texts += filter(None, texts)
        elif any(re.match(r"(https?|ftp)://", text) for text in texts):
            raise UsageError(
                f'cannot fingerprint the argument "{name}": there is no telling when what is at that URL changes\n'
                "  Download it first or, if only the text matters, list its argument in cached(as_text=[...]).",
                "no_fingerprint",
            )
        else:
            self.locations.update(dict.fromkeys(texts))

    def finish(self, function: Callable[..., Any]) -> None:
        """Adds the function that takes the arguments, and sets the attributes."""
        if isinstance(function, types.FunctionType) and is_users(None, function.__code__.co_filename):
            self._add_function(function, with_defaults=False)
        else:
            self.add(function)
        self._add_reached_members()
        self.digest = self._hash.hexdigest()
        self.reads_times = any(map(_FILE_TIMES.fullmatch, self._names))
        for memo in [memo for memo in self._memos.values() if memo.cache_info().currsize > 0]:
            for part in _remembered_by(memo):
                with contextlib.suppress(UsageError), self._collecting([]):
                    self.add(part)
            self.memos = self._hash.hexdigest()

    def digest_of_module(self, name: str) -> str | None:
        """Of what the code may take from a module that it imports by a computed name. None if that is gone."""
        fingerprint = Fingerprint(self._ignored)
        fingerprint._names = set(self._names)
        try:
            fingerprint.add(importlib.import_module(name))
        except ImportError:
            return None
        fingerprint._add_reached_members()
        return fingerprint._hash.hexdigest()

    def _add_reached_members(self) -> None:
        """A module may be handed from one function to another, so the members that count are known only at the end."""
        done: set[tuple[int, str]] = set()
        while members := [member for member in self._reached_members() if member[:2] not in done]:
            for place, name, value, is_named in members:
                done.add((place, name))
                with contextlib.suppress(*([] if is_named else [UsageError])):
                    self._add_variable(name, value)

    def add(self, value: Any) -> None:
        kind = type(value)
        if value is None or value is Ellipsis or kind in (bool, int, float, complex):
            self.note(value)
        elif kind in (str, np.str_) or isinstance(value, os.PathLike):
            self.note(kind.__name__, os.fspath(value))
            self._note_text(os.fsdecode(value))
        elif kind in (bytes, bytearray):
            self.note(kind.__name__, _engine.digest(value))
        elif id(value) in self._open:
            self.note("cycle", self._open.index(id(value)))
        else:
            self._open.append(id(value))
            try:
                self.note(kind.__module__, kind.__qualname__)
                if not (self._add_collection(value) or self._add_table(value) or self._add_code(value)):
                    self._add_object(value)
            finally:
                self._open.pop()

    @contextlib.contextmanager
    def _at(self, role: str, name: str) -> Iterator[None]:
        outer, self._place = self._place, (role, name)
        try:
            yield
        finally:
            self._place = outer

    @contextlib.contextmanager
    def _collecting(self, texts: list[str] | None) -> Iterator[None]:
        """Has the texts that are added meanwhile go to that list. With None, only URLs are kept, as locations."""
        outer, self._texts = self._texts, texts
        try:
            yield
        finally:
            self._texts = outer

    def _refusal(self, value: object, reason: str) -> UsageError:
        role, name = self._place
        return UsageError(
            f'cannot fingerprint the {role} "{name}": a {type(value).__name__} {reason}\n'
            f'  Use a path or a table instead or, if the result does not depend on it, cached(ignore=["{name}"]).',
            "no_fingerprint",
        )

    def _note_text(self, text: str) -> None:
        if self._texts is not None:
            self._texts.append(text)
        else:
            self.locations.update(dict.fromkeys(filter(REMOTE.match, re.split("['\"]", text))))
        if mentions := _MENTION.findall(text):
            self._mentions.update(mentions)
            self._query_words.update(re.findall(r"\w+", text))

    def _add_collection(self, value: Any) -> bool:
        if type(value) in (list, tuple, dict, types.MappingProxyType) or isinstance(value, MappingView):
            self.note(len(value))
            for item in value.items() if hasattr(value, "items") else value:
                self.add(item)
        elif isinstance(value, set | frozenset):
            outer, digests = self._hash, []
            try:
                for item in sorted(value, key=repr):
                    self._hash = hashlib.blake2b()
                    self.add(item)
                    digests.append(self._hash.hexdigest())
            finally:
                self._hash = outer
            self.note(sorted(digests))
        else:
            return False
        return True

    def _add_table(self, value: Any) -> bool:
        if type(value) in (np.ndarray, np.memmap):
            self.note(value.dtype.descr, value.shape)
            if value.dtype.hasobject:
                with self._collecting([]):
                    self.add(value.tolist())
            else:
                self.note(_engine.digest(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data))
        elif is_a(value, "pandas", "DataFrame"):
            self._add_frame(value)
        elif is_a(value, "pandas", "Series") or is_a(value, "pandas", "Index"):
            self.add([value.name, value.to_frame()])
        elif is_a(value, "scipy.sparse", "sparray") or is_a(value, "scipy.sparse", "spmatrix"):
            rows = value.tocsr()
            self.add([rows.shape, rows.indptr, rows.indices, rows.data])
        elif isinstance(value, pa.Array | pa.ChunkedArray):
            self.add(pa.table([value], [""]))
        elif isinstance(value, pa.Table | pa.RecordBatch):
            with pa.ipc.new_stream(_Sink(self), value.schema) as writer:
                writer.write(value)
        elif is_a(value, "polars", "DataFrame") or is_a(value, "polars", "Series"):
            frame = value.to_frame() if hasattr(value, "to_frame") else value
            self.note(str(frame.schema))
            self.add(frame.to_arrow())
        elif isinstance(value, Model):
            self.add(value._native.without_training_time().to_bytes())
        else:
            return False
        return True

    def _add_frame(self, frame: Any) -> None:
        from ._stored_frames import encode

        try:
            form, table = encode(frame)
        except (TypeError, ValueError, pa.ArrowException):
            self.add([list(frame.columns), list(frame.index), *(np.asarray(cells) for _, cells in frame.items())])
        else:
            self.note(form)
            self.add(table)

    def _add_code(self, value: Any) -> bool:
        if isinstance(value, types.CodeType):
            self.note(value.co_code, value.co_names, value.co_freevars, value.co_exceptiontable, value.co_flags)
            self.note(value.co_varnames, value.co_argcount, value.co_kwonlyargcount)
            self.add(value.co_consts)
        elif isinstance(value, types.ModuleType):
            if is_users(value.__name__, getattr(value, "__file__", None)):
                self._namespaces[id(vars(value))] = vars(value), True
            else:
                self.note(_version(value.__name__))
                self._hold_settings(value, vars(value))
        elif isinstance(value, types.MethodType):
            self.add([value.__func__, value.__self__])
        elif isinstance(value, staticmethod | classmethod):
            self.add(value.__func__)
        elif isinstance(value, property):
            self.add([value.fget, value.fset])
        elif isinstance(value, functools.cached_property):
            self.add(value.func)
        elif isinstance(value, types.FunctionType) and is_users(None, value.__code__.co_filename):
            self._add_function(value, with_defaults=True)
        elif _is_library_wrapper(value):
            outer, self._ignored = self._ignored, {*self._ignored, *getattr(value, "_ignored_variables", ())}
            self.add([value.__wrapped__, *getattr(value, "registry", {}).values()])
            self._ignored = outer
            attributes = {name: item for name, item in vars(value).items() if name not in _WRAPPER_MACHINERY}
            self._namespaces[id(value)] = attributes, True
            if isinstance(value, _MEMO) and is_users(value.__module__):
                self._memos[id(value)] = value
        elif isinstance(value, type) and is_users(value.__module__):
            self._add_class(value)
        elif isinstance(value, types.FunctionType) and "<locals>" in value.__qualname__:
            self.note(_version(value.__module__), value.__qualname__)
            self.add([cell.cell_contents for cell in value.__closure__ or ()])
        elif isinstance(value, _KNOWN_BY_NAME) or _is_nanobind_function(value):
            self.note(_version(getattr(value, "__module__", "")), value.__qualname__)
        else:
            return False
        return True

    def _is_new(self, value: object) -> bool:
        number, _ = self._visited.setdefault(id(value), (count := len(self._visited), value))
        self.note(number)
        return number == count

    def _add_function(self, function: types.FunctionType, with_defaults: bool) -> None:
        if not self._is_new(function):
            return
        code, uses = function.__code__, uses_of(function.__code__)
        self._names.update(uses.names)
        self._namespaces.setdefault(id(function.__globals__), (function.__globals__, False))
        variables = {name: function.__globals__[name] for name in uses.variables if name in function.__globals__}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has no value yet.
                variables.update({name: cell.cell_contents} if name in uses.variables else {})
        for name, level, taken in uses.imports:
            with contextlib.suppress(ImportError):
                variables[f"import {name}"] = __import__(name, function.__globals__, None, taken, level)
        if with_defaults:
            defaults = zip(
                reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
            )
            variables.update({**dict(defaults), **(function.__kwdefaults__ or {})})
        self._namespaces[id(function)] = vars(function), True
        with self._at("function", function.__name__), self._collecting(None):
            self.add([code, function.__name__])
            self.note(_without_addresses(annotations_of(function)))
        for name, value in variables.items():
            if not (name in uses.only_added_to and isinstance(value, list | set | collections.deque)):
                self._add_variable(name, value)

    def _add_variable(self, name: str, value: object) -> None:
        if name not in self._ignored:
            with self._at("variable", name), self._collecting(None):
                self.note(name)
                self.add(value)

    def _hold_settings(self, owner: object, members: Mapping[str, Any]) -> None:
        """Has those that are plain values, such as `sys.argv`, count if the code names them."""
        if id(owner) not in self._namespaces:
            self._namespaces[id(owner)] = {name: item for name, item in members.items() if _is_plain(item)}, True

    def _reached_members(self) -> Iterator[tuple[int, str, object, bool]]:
        """Of modules and functions: those that the code names, and others that it may look up by a computed name."""
        looks_up = not _LOOKUPS.isdisjoint(self._names)
        for place, (members, is_held) in list(self._namespaces.items()):
            for name, value in sorted(members.items()):
                is_code = isinstance(value, types.FunctionType | type)
                may_be_looked_up = looks_up if is_held else is_code and "globals" in self._names
                may_be_queried = name in self._query_words and hasattr(type(value), "__arrow_c_stream__")
                is_special = name.startswith("__")
                if is_held and name in self._names and (not is_special or _is_plain(value)):
                    yield place, name, value, True
                elif not is_special and (name in self._mentions or may_be_queried or may_be_looked_up):
                    yield place, name, value, False

    def _add_class(self, kind: type) -> None:
        if not self._is_new(kind):
            return
        self.note(kind.__qualname__, _without_addresses(annotations_of(kind)))
        self.add(kind.__bases__)
        self._hold_settings(kind, {name: member for name, member in vars(kind).items() if name.startswith("__")})
        for name, member in sorted(vars(kind).items()):
            is_method = isinstance(member, types.FunctionType) and not name.startswith("__annotate")
            if is_method or not _CLASS_BOOKKEEPING.fullmatch(name):
                self._add_variable(name, member)

    def _add_object(self, value: Any) -> None:
        """By the parts from which `copy` would rebuild it. The user's own objects count by all their attributes."""
        if isinstance(value, _HARMLESS) or value is sys.stdout or value is sys.stderr:
            return
        if isinstance(value, Iterator) or hasattr(value, "__arrow_c_stream__") or is_a(value, "polars", "LazyFrame"):
            raise self._refusal(value, "does not hold its own contents")
        try:
            if isinstance(value, re.Pattern):
                parts: Any = value.pattern, value.flags
            else:
                parts = value.__name__ if isinstance(value, np.ufunc) else value.__reduce_ex__(4)
        except Exception:
            raise self._refusal(value, "does not show its state") from None
        self.add(type(value))
        if isinstance(parts, str):
            if isinstance(value, np.ufunc) and "vectorized" in parts:
                raise self._refusal(value, "does not show its function")
            self.note(_version(getattr(value, "__module__", None) or ""), parts)
            return
        if (
            is_users(type(value).__module__)
            and getattr(value, "__dict__", None)
            and isinstance((*parts, None)[2], dict)
        ):
            parts = (*parts[:2], *parts[3:])
            for name, member in vars(value).items():
                with self._at("attribute", name):
                    self.add([name, None if name in self._ignored else member])
        self.add([list(part) if isinstance(part, Iterator) else part for part in parts])


def _is_nanobind_function(value: object) -> bool:
    """Such as DuckDB's. Unlike other compiled functions, it cannot be pickled by its name."""
    return (type(value).__module__, type(value).__name__) == ("nanobind", "nb_func")


def _is_library_wrapper(value: Any) -> bool:
    """Such as what functools.cache makes. All that matters of it is the function inside."""
    if not callable(value) or isinstance(value, type | functools.partial) or is_users(type(value).__module__):
        return False
    return "__wrapped__" in getattr(value, "__dict__", ())


def _remembered_by(memo: Any) -> list[object]:
    """The arguments and results that `functools.cache` holds. Only the garbage collector can show them."""
    machinery = (memo.__wrapped__, vars(memo))
    return [part for part in gc.get_referents(memo) if all(part is not other for other in machinery)]


def _without_addresses(value: object) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _is_plain(value: object) -> bool:
    items: Any = value if type(value) in (list, tuple) else [value]
    return all(item is None or type(item) in (bool, int, float, str) for item in items)


def _has_only_identity(value: object) -> bool:
    kind = type(value)
    has_state = getattr(value, "__dict__", None) or getattr(kind, "__slots__", None)
    has_own_members = any(
        not _CLASS_BOOKKEEPING.fullmatch(name) or name in ("__call__", "__eq__") for name in vars(kind)
    )
    return kind is object or (
        kind.__bases__ == (object,) and is_users(kind.__module__) and not has_state and not has_own_members
    )


def _version(module: str) -> tuple[str, str]:
    version = vars(sys.modules.get(module.partition(".")[0]) or sys).get("__version__")
    return module, str(version)
