"""The engine's failures and warnings, in Python's terms."""

import functools
import os
import re
import warnings

from . import _engine


class Error(Exception):
    """Any failure that headrace reports. `code` is a stable name for it, such as "unknown_column"."""

    _for_engine: tuple[int, str, str] | None = None

    def __init__(self, message: str, code: str = "internal") -> None:
        super().__init__(message)
        self.code = code


class UsageError(Error, ValueError):
    """A wrong call. The message suggests the nearest option or column."""


class DataError(Error, ValueError):
    """Bad data, or a bad model file. The message names the place."""


class ResourceError(Error):
    """Not enough memory or disk. The message says how much would do."""


class HeadraceWarning(UserWarning):
    """Something to know, which did not stop the job. `code` is a stable name for it, such as "id_column"."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


_QUOTED = r'"[^"\n]*"'
_OPTION = rf"(?P<verb>[Pp]ass |[Ww]rite it as in )?(?<![\w-])(?P<name>--[a-z][a-z-]*|-o\b)(?P<gap> (?P<value>(?!--){_QUOTED}|(?!--)[^\s,;]*[^\s,;.]))?"  # noqa: E501
_NOT_VALUES = {"or", "and", "to", "if", "with", "for", "again", "too"}


@functools.cache
def _flags() -> dict[str, bool]:
    """Each option's name, and whether it is a flag."""
    return {name: arity == "flag" for options in _engine.commands().values() for name, _, _, arity, _ in options}


def _as_keyword(match: re.Match[str]) -> str:
    name = "output" if match["name"] == "-o" else (match["name"] or "").removeprefix("--")
    if name not in _flags():
        return match[0]
    start, value = f"{match['verb'] or ''}{name.replace('-', '_')}", match["value"]
    if match["verb"] and _flags()[name]:
        return f"{start}=True{match['gap'] or ''}"
    if (
        name == "param"
        and value
        and re.fullmatch(r"[a-z_]+\d?:?", value)
        and value not in _NOT_VALUES | {"lists", "asks"}
    ):
        return f'{start}["{value.rstrip(":")}"]{":" if value.endswith(":") else ""}'
    if match["verb"] and value and value not in _NOT_VALUES:
        return f"{start}={value}" if re.fullmatch(rf"[\d.]+|{_QUOTED}", value) else f'{start}="{value}"'
    return f"{start}={match['gap'] or ''}"


def for_python(message: str) -> str:
    """Spells the options that a message names as keywords. Quoted text, which comes from the data, is left alone."""
    message = re.sub(r"For example: headrace (\w+).*", r"help(headrace.\1) shows how to give it.", message)
    message = re.sub(f"{_QUOTED}|{_OPTION}", _as_keyword, message)
    return re.sub(r"`headrace ([a-z]+)`", r"headrace.\1()", message)


def from_engine(kind: int, code: str, message: str) -> BaseException:
    """`kind` is the program's exit code."""
    if kind == 130:
        return KeyboardInterrupt()
    error = {2: UsageError, 3: DataError, 4: ResourceError}.get(kind, Error)(for_python(message), code)
    error._for_engine = (kind, code, message)
    return error


def warn(code: str, message: str) -> None:
    warnings.warn(HeadraceWarning(message, code), stacklevel=2, skip_file_prefixes=(os.path.dirname(__file__),))
