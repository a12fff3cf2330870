"""A pandas frame as Arrow columns and a description, from which it comes back as it was.

pyarrow's own conversion guesses labels from text, changes objects' types, and returns read-only arrays.
"""

import base64
import datetime
import json
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from . import _cells

Form: TypeAlias = dict[str, Any]

_PLAIN_OBJECTS = {str: pa.large_string(), bytes: pa.large_binary(), bool: pa.bool_(), datetime.date: pa.date32()}


def encode(frame: pd.DataFrame) -> tuple[Form, pa.Table]:
    """Throws TypeError or an error of Arrow's for what would not come back."""
    arrays: list[Any] = []
    form = {
        "columns": [_encode_values(column, arrays) for _, column in frame.items()],
        "index": _encode_index(frame.index, arrays),
        "labels": _encode_apart(frame.columns),
        "attrs": _cells.encode(frame.attrs),
    }
    return form, _table_of(arrays)


def decode(form: Form, table: pa.Table, memory: np.ndarray) -> pd.DataFrame:
    """`table` lies in `memory`. Columns of NumPy's types become writable views of that."""
    index = _decode_index(form["index"], table, memory)
    columns = {}
    for place, column in enumerate(form["columns"]):
        values = _decode_values(column, table, memory)
        columns[place] = pd.Series(values, index, dtype=values.dtype, copy=False)
    frame = pd.DataFrame(columns, index, copy=False)
    frame.columns, frame.attrs = _decode_apart(form["labels"]), _cells.decode(form["attrs"])
    return frame


def _table_of(arrays: list[Any]) -> pa.Table:
    return pa.table(arrays, [str(place) for place in range(len(arrays))]).combine_chunks()


def _encode_values(values: Any, arrays: list[Any]) -> Form:
    def stored(array: Any, **form: Any) -> Form:
        arrays.append(array)
        return {"at": len(arrays) - 1, **form}

    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = _encode_values(values.array.codes, arrays)
        return {"codes": codes, "categories": _encode_apart(dtype.categories), "ordered": dtype.ordered}
    if isinstance(dtype, np.dtype) and not dtype.hasobject:
        plain = np.ascontiguousarray(values)
        kind = pa.from_numpy_dtype(dtype) if dtype.kind in "iuf" and dtype.isnative else pa.binary(dtype.itemsize)
        return stored(
            pa.Array.from_buffers(kind, len(plain), [None, pa.py_buffer(plain.view(np.uint8))]), numpy=dtype.str
        )
    if isinstance(dtype, np.dtype):
        cells = np.asarray(values)
        is_gap = pd.isna(cells)
        kinds, gaps = set(map(type, cells[~is_gap])), cells[is_gap]
        if len(kinds) == 1 and kinds <= _PLAIN_OBJECTS.keys() and len(set(map(type, gaps))) <= 1:
            gap = _cells.encode(gaps[0] if len(gaps) > 0 else None)
            return stored(pa.array(cells, _PLAIN_OBJECTS[kinds.pop()], mask=is_gap), gap=gap)
        return stored(pa.array([json.dumps(_cells.encode(cell)) for cell in cells], pa.large_string()), json=True)
    if isinstance(dtype, pd.StringDtype):
        return stored(pa.array(values.array, pa.large_string()), string=[dtype.storage, _cells.encode(dtype.na_value)])
    if isinstance(dtype, pd.ArrowDtype):
        return stored(pa.array(values.array), arrow=True)
    if not hasattr(dtype, "__from_arrow__") or pd.api.types.pandas_dtype(str(dtype)) != dtype:
        raise TypeError(f"it has a column of type {dtype}")
    array = pa.array(values.array)
    return stored(getattr(array, "storage", array), extension=str(dtype))


def _decode_values(form: Form, table: pa.Table, memory: np.ndarray) -> Any:
    if "codes" in form:
        codes, categories = _decode_values(form["codes"], table, memory), _decode_apart(form["categories"])
        return pd.Categorical.from_codes(codes, categories, form["ordered"], validate=False)
    array = table.column(form["at"])
    if "numpy" in form:
        start = array.chunk(0).buffers()[1].address - memory.ctypes.data if len(array) > 0 else 0
        return np.frombuffer(memory.data, form["numpy"], len(array), start)
    if "gap" in form:
        cells = np.fromiter(array.to_pylist(), object, len(array))
        cells[array.is_null().to_numpy()] = _cells.decode(form["gap"])
        return cells
    if "json" in form:
        return np.fromiter((_cells.decode(json.loads(text)) for text in array.to_pylist()), object, len(array))
    if "string" in form:
        return pd.StringDtype(form["string"][0], _cells.decode(form["string"][1])).__from_arrow__(array)
    if "arrow" in form:
        return pd.arrays.ArrowExtensionArray(array)
    return pd.api.types.pandas_dtype(form["extension"]).__from_arrow__(array).copy()


def _encode_index(index: pd.Index, arrays: list[Any]) -> Form:
    form: Form = {"names": _cells.encode(list(index.names))}
    if isinstance(index, pd.RangeIndex):
        return {**form, "range": [index.start, index.stop, index.step]}
    if isinstance(index, pd.MultiIndex):
        codes = [_encode_values(level, arrays) for level in index.codes]
        return {**form, "levels": list(map(_encode_apart, index.levels)), "codes": codes}
    has_step = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None
    is_named = has_step and not index.freqstr.startswith("<") and index.freq == index.freqstr
    return {**form, "values": _encode_values(index, arrays), "freq": index.freqstr if is_named else None}


def _decode_index(form: Form, table: pa.Table, memory: np.ndarray) -> pd.Index:
    if "range" in form:
        index = pd.RangeIndex(*form["range"])
    elif "levels" in form:
        codes = [_decode_values(level, table, memory) for level in form["codes"]]
        index = pd.MultiIndex(list(map(_decode_apart, form["levels"])), codes, verify_integrity=False)
    else:
        values = _decode_values(form["values"], table, memory)
        index = pd.Index(values, values.dtype, copy=False, tupleize_cols=False)
        index = type(index)(index, freq=form["freq"]) if form["freq"] else index
    return index.set_names(_cells.decode(form["names"]))


def _encode_apart(index: pd.Index) -> Form:
    """Labels and categories differ in length from the rows, so they go inside the description."""
    arrays: list[Any] = []
    form, sink = _encode_index(index, arrays), pa.BufferOutputStream()
    table = _table_of(arrays)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return {**form, "stream": base64.b64encode(sink.getvalue()).decode()}


def _decode_apart(form: Form) -> pd.Index:
    memory = np.frombuffer(base64.b64decode(form["stream"]), np.uint8).copy()
    return _decode_index(form, pa.ipc.open_stream(pa.py_buffer(memory)).read_all(), memory)
