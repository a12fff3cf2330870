"""Python objects as JSON that gives them back with their types. It never names code to run, as a pickle would."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def _time(value: Any) -> list[Any]:
    zone = value.tzinfo if hasattr(value.tzinfo, "key") else None
    return [value.isoformat(), zone and zone.key]


def _zoned(time: Any, zone: str | None) -> Any:
    return time if zone is None else time.astimezone(pd.Timestamp(0, tz=zone).tzinfo)


def _numbers(value: Any) -> list[Any]:
    array = np.asarray(value)
    if array.dtype.names:
        raise TypeError("an array of records cannot be a cell")
    return [
        array.dtype.str,
        array.shape,
        encode(array.ravel().tolist()) if array.dtype.hasobject else array.tobytes().hex(),
    ]


def _array(dtype: str, shape: list[int], cells: Any) -> Any:
    items = np.fromiter(decode(cells), object) if dtype == "|O" else np.frombuffer(bytearray.fromhex(cells), dtype)
    return items.reshape(shape)


def _items(values: Any) -> list[Any]:
    return [encode(item) for item in values]


# For each type: its parts, and how to put it together from them.
_FORMS: dict[type, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    list: (_items, lambda *items: list(map(decode, items))),
    tuple: (_items, lambda *items: tuple(map(decode, items))),
    set: (_items, lambda *items: set(map(decode, items))),
    frozenset: (_items, lambda *items: frozenset(map(decode, items))),
    dict: (lambda value: _items(value.items()), lambda *items: dict(map(decode, items))),
    bytes: (lambda value: [value.hex()], bytes.fromhex),
    complex: (lambda value: [value.real, value.imag], complex),
    decimal.Decimal: (lambda value: [str(value)], decimal.Decimal),
    uuid.UUID: (lambda value: [str(value)], uuid.UUID),
    datetime.date: (lambda value: [value.isoformat()], datetime.date.fromisoformat),
    datetime.time: (lambda value: [value.isoformat()], datetime.time.fromisoformat),
    datetime.datetime: (_time, lambda text, zone: _zoned(datetime.datetime.fromisoformat(text), zone)),
    datetime.timedelta: (lambda value: [value.days, value.seconds, value.microseconds], datetime.timedelta),
    pd.Timestamp: (
        lambda value: [*_time(value), value.unit],
        lambda text, zone, unit: _zoned(pd.Timestamp(text), zone).as_unit(unit),
    ),
    pd.Timedelta: (lambda value: _items([value.to_timedelta64()]), lambda value: pd.Timedelta(decode(value))),
    pd.Period: (
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    pd.Interval: (
        lambda value: _items([value.left, value.right, value.closed]),
        lambda *parts: pd.Interval(*map(decode, parts)),
    ),
    type(pd.NA): (lambda _: [], lambda: pd.NA),
    type(pd.NaT): (lambda _: [], lambda: pd.NaT),
    np.ndarray: (_numbers, _array),
    np.generic: (_numbers, lambda *parts: _array(*parts)[()]),
}
_MAKERS = {kind.__name__: make for kind, (_, make) in _FORMS.items()}


def encode(value: object) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    kind = np.generic if isinstance(value, np.generic) else type(value)
    if kind not in _FORMS:
        raise TypeError(f"it has a value of type {kind.__name__}")
    return [kind.__name__, *_FORMS[kind][0](value)]


def decode(form: Any) -> Any:
    return _MAKERS[form[0]](*form[1:]) if isinstance(form, list) else form
