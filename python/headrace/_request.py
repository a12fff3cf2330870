"""Turns Python's values into the text that the engine's options take."""

import datetime
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from . import _engine
from ._errors import UsageError, from_engine
from ._job import Mailbox

F = TypeVar("F", bound=Callable[..., Any])


class Option(NamedTuple):
    """An argument or option, as src/commands/options/option.h describes it."""

    name: str
    placeholder: str
    help: str
    type: str
    is_repeated: bool
    choices: tuple[str, ...]
    group: str
    tags: tuple[str, ...]


PLURALS = {"tables": "table", "params": "param"}
_TYPE_NAMES = {bool: "bool", int: "int", float: "float", str: "string", datetime.datetime: "time"}
# What other libraries call these options.
_ELSEWHERE = {"test_size": "split", "random_state": "seed", "n_jobs": "threads", "label": "target", "verbose": "quiet"}


@functools.cache
def schema() -> dict[str, dict[str, Option]]:
    """Every option, by command and then by keyword."""
    return {
        command: {option[0].replace("-", "_"): Option(*option) for option in options}
        for command, options in _engine.commands().items()
    }


def documented(command: str) -> Callable[[F], F]:
    """Adds the command's options to a function's docstring."""

    def decorate(function: F) -> F:
        options = [(keyword, option) for keyword, option in schema()[command].items() if keyword.islower()]
        lines = [f"        {keyword}: {_help(option)}" for keyword, option in options]
        function.__doc__ = "\n".join([function.__doc__ or "", "", "    Options:", *lines])
        return function

    return decorate


@functools.cache
def _help(option: Option) -> str:
    return option.help.replace("--", "") + (f" ({option.placeholder})" if "|" in option.placeholder else "")


def is_location(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def location_of(value: object, keyword: str) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{keyword} must be a path, not {type(value).__name__}", "bad_option")
    location = os.fsencode(os.path.expanduser(value))
    if b"\0" in location:
        raise UsageError(f"{keyword}: a path cannot hold a null character", "bad_option")
    if b"://" in location.removeprefix(b"file://"):
        _engine.log_access("url", location)  # A cached function that makes this call depends on it.
    return location


def connect(
    address: str, client: Any = None, frames: Mapping[str, Any] | None = None, watch: _engine.Watch | None = None
) -> object:
    try:
        from ._dask import DaskCluster
    except ImportError as error:
        remedy = f"Install the package `distributed` for {sys.executable}, as headrace's extra `dask` does."
        raise from_engine(2, "no_dask", f"a cluster needs Dask: {error}\n  {remedy}") from None
    return DaskCluster(address, client, frames or {}, watch)


class Request:
    """A command's arguments and options. It is good for one run, which uses up its streams."""

    def __init__(self, command: str, given: Mapping[str, object]) -> None:
        self.command = command
        self.quiet = bool(given.get("quiet"))
        self.settings: list[tuple[str, bytes, bool]] = []
        self.job_file = location_of(given["config"], "config") if given.get("config") is not None else b""
        self.tables: dict[str, tuple[object, bool, list[bytes]]] = {}
        self.models: dict[str, _engine.Model] = {}
        self.muted: Any = given.get("_muted", ())
        self.mailbox = Mailbox()
        self.client = given.get("client")
        self.frames: dict[str, Any] = {}
        """The Dask DataFrames that stay on the cluster."""
        self.is_on_cluster = self.client is not None or given.get("scheduler") is not None
        if self.client is not None:
            if not hasattr(self.client, "scheduler_info"):
                raise UsageError(
                    "client must be a distributed.Client\n  For an address, pass scheduler=.", "bad_option", "client"
                )
            given = {**given, "scheduler": "the client's"}
        options = schema()[command]
        for keyword, value in given.items():
            option = options.get(PLURALS.get(keyword, keyword))
            if option is None and keyword not in ("quiet", "config", "client", "_muted"):
                raise _unknown(command, keyword)
            if option is not None and value is not None:
                try:
                    self._set(option, keyword.lower(), value)
                except UsageError as error:
                    error.option = error.option or keyword.lower()
                    raise

    def is_flag(self, name: str) -> bool:
        return schema()[self.command][name.replace("-", "_")].type == "flag"

    def native(self) -> _engine.Request:
        return _engine.Request(self.settings, self.job_file, self.tables, self.models)

    def connect(self, watch: _engine.Watch, address: str) -> object:
        return connect(address, self.client, self.frames, watch)

    def _add(self, option: Option, text: str | bytes, is_item: bool = False) -> None:
        self.settings.append((option.name, os.fsencode(text), is_item))
        if option.type == "query":
            from ._recording import log_query

            log_query(os.fsdecode(text))

    def _set(self, option: Option, keyword: str, value: Any) -> None:
        if option.type == "flag":
            if isinstance(value, str) or value not in (True, False):
                raise UsageError(f"{keyword} is True or False", "bad_option")
            if value:
                self._add(option, "")
        elif option.type == "model" and isinstance(getattr(value, "_native", None), _engine.Model):
            self.models[f"<{keyword}>"] = value._native
            self._add(option, f"<{keyword}>")
        elif option.type == "data":
            for location in self._locations(keyword, value):
                self._add(option, location)
        elif option.type in ("path", "model"):
            self._add(option, location_of(value, keyword))
        elif option.type == "query" and isinstance(value, os.PathLike):
            self._add(option, b"@" + location_of(value, keyword))
        elif option.type == "named_data" and isinstance(value, Mapping):
            for name, data in value.items():
                for location in self._locations(f"table {name}", data):
                    self._add(option, f"{name}=".encode() + location)
        elif option.type == "named_value" and isinstance(value, Mapping):
            for name, item in value.items():
                self._add(option, f"{name}={_pair_value(keyword, name, item)}", is_item=True)
        elif option.is_repeated and _is_list(value):
            for item in list(value) or ([""] if option.name == "null" else []):
                is_pair = option.type == "column_pair" and _is_list(item)
                self._add(option, ":".join(item) if is_pair else _text(keyword, item), is_item=True)
        elif option.type == "yes_or_no" and _is_bool(value):
            self._add(option, "yes" if value else "no")
        else:
            self._add(option, _text(keyword, value))

    def _locations(self, keyword: str, data: Any) -> list[bytes]:
        """Tables in memory are lent under names that sort in the order in which they are given."""
        items = [data]
        if isinstance(data, Iterator) and not hasattr(data, "__arrow_c_stream__"):
            head = list(itertools.islice(data, 1))
            items = [*head, *data] if all(map(is_location, head)) else [itertools.chain(head, data)]
        elif isinstance(data, list | tuple) and not any(isinstance(item, Mapping | list | tuple) for item in data):
            items = list(data)
        locations = []
        for index, item in enumerate(items):
            if is_location(item):
                locations.append(location_of(item, keyword))
                continue
            from ._tables import files_behind, is_a, relayed, stream_of

            name = f"<{keyword}>" if len(items) == 1 else f"<{keyword} {index:0{len(str(len(items)))}}>"
            if self.is_on_cluster and is_a(item, "dask.dataframe", "DataFrame"):
                self.frames[name] = item
            else:
                stream, is_resident = stream_of(item, keyword)
                stream = stream if is_resident else relayed(stream, self.mailbox)
                self.tables[name] = (stream.__arrow_c_stream__(), is_resident, files_behind(item))
            locations.append(name.encode())
        return locations


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _is_bool(value: object) -> bool:
    """True for NumPy's too, without importing it."""
    return type(value).__name__ == "bool"


def _text(keyword: str, value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if _is_bool(value):
        return str(value).lower()
    if isinstance(value, str) or (hasattr(value, "__float__") and not _is_list(value)):
        return str(value)
    raise UsageError(f"{keyword} takes text or a number here, not {type(value).__name__}", "bad_option")


def _pair_value(keyword: str, name: str, value: Any) -> str:
    """A list holds the values to compare. For `hidden`, it holds the layers' widths, or lists of those."""
    if isinstance(value, type):
        return _TYPE_NAMES.get(value, value.__name__)
    if not _is_list(value):
        return _text(keyword, value)
    items = list(value)
    return ("/" if any(map(_is_list, items)) else ",").join(_pair_value(keyword, name, item) for item in items)


def _unknown(command: str, keyword: str) -> UsageError:
    import difflib

    options = schema()[command]
    close = difflib.get_close_matches(_ELSEWHERE.get(keyword, keyword), [name for name in options if name.islower()], 1)
    if "param" in options and keyword in options["param"].help.replace(",", " ").replace(".", " ").split():
        close = [f'param={{"{keyword}": ...}}']
    remedy = f"Did you mean {close[0]}?" if close else f"help(headrace.{command.replace(' ', '.')}) lists them."
    return UsageError(f'{command} has no option "{keyword}"\n  {remedy}', "unknown_option")
