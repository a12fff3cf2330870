"""The engine's failures and warnings, in Python's terms."""

import functools
import itertools
import os
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from . import _engine


class Error(Exception):
    """Any failure that headrace reports.

    `code` is a stable name for it, such as "unknown_column". `option` is the first keyword that it names, such as
    "memory", or None. That is the keyword at fault, or else the one to change.
    """

    _for_engine: tuple[int, str, str] | None = None
    """The exit code, the code and the marked message, from which the engine makes its own error again."""

    def __init__(self, message: str, code: str = "internal", option: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.option = option


class UsageError(Error, ValueError):
    """A wrong call. The message suggests the nearest option or column."""


class DataError(Error, ValueError):
    """Bad data, or a bad model file. The message names the place."""


class ResourceError(Error):
    """Not enough memory or disk. The message says how much would do."""


class HeadraceWarning(UserWarning):
    """Something to know, which did not stop the job.

    `code` is a stable name for it, such as "id_column". `option` is the first keyword that it names, or None.
    """

    def __init__(self, message: str, code: str = "", option: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.option = option


class Mention(TypedDict):
    """A place where a message names an option or a command. `start` and `end` count the message's bytes in UTF-8."""

    kind: Literal["option", "command"]
    name: str
    value: str | None
    start: int
    end: int


_INTERRUPTED = 130
_ERROR_TYPES: dict[int, type[Error]] = {2: UsageError, 3: DataError, 4: ResourceError}


def from_engine(kind: int, code: str, marked: str) -> BaseException:
    """`kind` is the program's exit code, and `marked` a message with the engine's marks around its mentions."""
    error = _exception(kind, code, *_read_marks(marked))
    if isinstance(error, Error):
        error._for_engine = (kind, code, marked)
    return error


def from_json(kind: int, error: Mapping[str, Any]) -> BaseException:
    """`kind` is the program's exit code, and `error` what it printed with --json."""
    return _exception(kind, error["code"], error["message"], error["mentions"])


def warn(code: str, message: str, option: str | None = None) -> None:
    """Points the warning at the nearest caller outside this package."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    own_frames = list(itertools.takewhile(lambda file: os.path.dirname(file) == os.path.dirname(__file__), files))
    warnings.warn(HeadraceWarning(message, code, option), stacklevel=len(own_frames) + 1)


def warn_from_engine(code: str, marked: str) -> None:
    message, mentions = _read_marks(marked)
    warn(code, _respelled(message, mentions), _first_keyword(mentions))


def _read_marks(marked: str) -> tuple[str, list[Mention]]:
    return _engine.read_marks(marked.encode(errors="backslashreplace"))


def _exception(kind: int, code: str, message: str, mentions: Sequence[Mention]) -> BaseException:
    if kind == _INTERRUPTED:
        return KeyboardInterrupt()
    text = _respelled(message, mentions)
    if code == "missing_argument" and mentions and mentions[0]["kind"] == "command":
        # The engine's remedy is a whole command line, which is of no use here.
        text = f"{text.splitlines()[0]}\n  help({_function(mentions[0])}) shows how to give it."
    return _ERROR_TYPES.get(kind, Error)(text, code, _first_keyword(mentions))


def _respelled(message: str, mentions: Sequence[Mention]) -> str:
    text = bytearray(message.encode())
    for mention in reversed(mentions):
        spelling = f"{_function(mention)}()" if mention["kind"] == "command" else _argument(mention)
        text[mention["start"] : mention["end"]] = spelling.encode()
    return text.decode(errors="backslashreplace")


def _function(command: Mention) -> str:
    return "headrace." + command["name"].replace(" ", ".")


def _keyword(option: Mention) -> str:
    return option["name"].replace("-", "_")


def _first_keyword(mentions: Sequence[Mention]) -> str | None:
    return next((_keyword(mention) for mention in mentions if mention["kind"] == "option"), None)


def _argument(option: Mention) -> str:
    """Spells an option as in `memory=`, `memory="2GiB"`, `split=0`, `allow_leak=True` or `param["k"]`."""
    keyword, value = _keyword(option), option["value"]
    if value is None:
        return f"{keyword}="
    if option["name"] in _flags():
        return f"{keyword}=True"
    if keyword == "param" and "=" not in value:
        return f'param["{value}"]'
    is_number = value.replace(".", "", 1).isdecimal()
    escaped = value.replace('"', r"\"")
    return f"{keyword}={value}" if is_number else f'{keyword}="{escaped}"'


@functools.cache
def _flags() -> set[str]:
    return {name for options in _engine.commands().values() for name, _, _, kind, *_ in options if kind == "flag"}
