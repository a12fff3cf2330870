"""Tables on their way to and from the store, as Arrow's IPC stream."""

import io
import json
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _engine
from ._errors import ResourceError, UsageError
from ._job import InThisProcess, wait
from ._python_versions import Buffer
from ._tables import is_a, reader_over

_KIND = b"headrace"
_STREAM = "stream"
_LENGTH_BYTES = 8


class _Sink(io.RawIOBase):
    def __init__(self, store: _engine.FunctionCache) -> None:
        self._store = store

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        self._store.write(data)
        return memoryview(data).nbytes


class _Source(io.RawIOBase):
    def __init__(self, store: _engine.FunctionCache) -> None:
        self._store = store
        self._offset = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> Any:
        size = min(size, self._store.size() - self._offset)
        data = self._store.read(self._offset, size) if size > 0 else b""
        if data is None:
            raise _Damaged
        self._offset += size
        return data


class _Damaged(ResourceError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "what was written to the cache reads back wrong\n  Check that disk, and run again.", "unreliable_disk"
        )


def write(store: _engine.FunctionCache, value: Any, function_name: str) -> None:
    try:
        kind, rows = _as_arrow(value)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UsageError(
            f"cannot store what {function_name} returned: {'; '.join(map(str, error.args))}\n"
            "  Return one table of plain values: a frame or series of pandas or Polars, or an Arrow table or stream.",
            "bad_table",
        ) from None
    schema = rows.schema.with_metadata({**(rows.schema.metadata or {}), _KIND: json.dumps(kind)})
    with pa.ipc.new_stream(_Sink(store), schema) as writer:
        for batch in rows.to_batches() if isinstance(rows, pa.Table) else rows:
            writer.write_batch(batch)


def write_trailer(store: _engine.FunctionCache, trailer: bytes) -> None:
    """It follows the end of the table's stream, where Arrow does not look."""
    store.write(trailer + len(trailer).to_bytes(_LENGTH_BYTES))


def read_trailer(store: _engine.FunctionCache) -> bytes | None:
    """None if the entry is damaged."""
    end = store.size() - _LENGTH_BYTES
    if (length := store.read(end, _LENGTH_BYTES)) is None:
        return None
    size = int.from_bytes(length.tobytes())
    trailer = store.read(end - size, size)
    return None if trailer is None else trailer.tobytes()


def read(store: _engine.FunctionCache, watch: _engine.Watch, must_be_intact: bool) -> Any:
    """None if the entry is damaged. A stream keeps `store` open."""
    try:
        reader = pa.ipc.open_stream(_Source(store))
        metadata = dict(reader.schema.metadata)
        kind = json.loads(metadata.pop(_KIND))
        if kind["type"] == _STREAM:
            if not wait(lambda _: store.verify(), watch=watch):
                raise _Damaged
            return pa.RecordBatchReader.from_batches(reader.schema.with_metadata(metadata), InThisProcess(reader))
        data = wait(lambda _: store.read(0, store.size()), watch=watch)
        if data is None:
            raise _Damaged
    except _Damaged:
        if must_be_intact:
            raise
        return None
    store.close()
    return _from_arrow(
        kind, pa.ipc.open_stream(pa.py_buffer(data)).read_all().replace_schema_metadata(metadata or None), data
    )


def _as_arrow(value: Any) -> tuple[dict[str, Any], Any]:
    if is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series"):
        from ._stored_frames import encode

        is_series = is_a(value, "pandas", "Series")
        form, table = encode(value.to_frame() if is_series else value)
        return {
            "type": "pandas",
            "form": form,
            "series": is_series,
            "named": is_series and value.name is not None,
        }, table
    if is_a(value, "polars", "DataFrame") or is_a(value, "polars", "Series"):
        frame = value.to_frame() if (is_series := is_a(value, "polars", "Series")) else value
        if "Object" in map(str, frame.dtypes):
            raise TypeError("it has a column of objects")
        return {"type": "polars", "series": is_series}, frame.to_arrow()
    if isinstance(value, pa.Table | pa.RecordBatch):
        return {"type": type(value).__name__}, pa.table(value)
    if not hasattr(value, "__arrow_c_stream__"):
        raise TypeError(f"a {type(value).__name__} is not a table")
    return {"type": _STREAM}, reader_over(value)


def _from_arrow(kind: dict[str, Any], table: pa.Table, data: NDArray[np.uint8]) -> Any:
    if kind["type"] == "pandas":
        from ._stored_frames import decode

        frame = decode(kind["form"], table, data)
        return frame.iloc[:, 0].rename(frame.columns[0] if kind["named"] else None) if kind["series"] else frame
    if kind["type"] == "polars":
        import polars

        frame = polars.DataFrame(table)
        return frame.to_series() if kind["series"] else frame
    if kind["type"] == "RecordBatch":
        return (table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)])[0]
    return table
