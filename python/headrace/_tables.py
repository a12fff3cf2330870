"""Whatever holds a table in Python, as an Arrow stream."""

import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ._errors import DataError, UsageError
from ._job import InThisProcess, Mailbox

# What has to be copied is converted this many cells at a time, so that the engine can keep to its budget.
_SLICE_CELLS = 1 << 19
_SLICE_BYTES = 4 << 20
_CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError)


def is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, for a class of a package that need not be installed."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def stream_of(data: Any, keyword: str, keeps_index: bool = True) -> tuple[Any, bool]:
    """Something with `__arrow_c_stream__`, and whether its batches are views of memory that `data` holds anyway."""
    if is_a(data, "pandas", "DataFrame"):
        named = [*data.items(), *(_named_levels(data) if keeps_index else [])]
        columns = [_with_plain_categories(column) for _, column in named]
        return _from_columns([str(name) for name, _ in named], columns, keyword)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_columns(data.dtype.names, [data[name] for name in data.dtype.names], keyword)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return _from_columns([f"x{index}" for index in range(data.shape[1])], list(data.T), keyword)
    if is_a(data, "cudf", "DataFrame"):
        return stream_of(_from_gpu(data, keeps_index), keyword)
    if is_a(data, "dask.dataframe", "DataFrame"):  # Dask-cuDF's frames are of this class too.
        return stream_of((part.compute() for part in data.to_delayed()), keyword)
    if is_a(data, "polars", "LazyFrame"):
        return data.collect_batches(), False
    if is_a(data, "deltalake", "DeltaTable"):
        return stream_of(_delta_dataset(data), keyword)
    if is_a(data, "pyiceberg.table", "Table"):
        return stream_of(data.scan(), keyword)
    if is_a(data, "pyiceberg.table", "DataScan"):
        return _iceberg_reader(data), False
    if is_a(data, "pyarrow.dataset", "Dataset"):
        return data.scanner(batch_readahead=1, fragment_readahead=1).to_reader(), False
    if is_a(data, "pandas", "Series") or is_a(data, "polars", "Series") or isinstance(data, pa.ChunkedArray):
        raise UsageError(
            f"{keyword} is one column or row, not a table\n  For one row, pass frame.iloc[[0]].", "bad_table"
        )
    if hasattr(data, "__arrow_c_stream__"):
        return data, isinstance(data, pa.Table | pa.RecordBatch) or is_a(data, "polars", "DataFrame")
    if isinstance(data, Iterator):
        readers = (reader_over(stream_of(piece, keyword)[0]) for piece in data)
        first = next(readers)
        batches = (
            _with_schema(batch, first.schema) for reader in itertools.chain([first], readers) for batch in reader
        )
        return pa.RecordBatchReader.from_batches(first.schema, batches), False
    try:
        if isinstance(data, Mapping):
            return pa.table(dict(data)), True
        if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            return pa.Table.from_struct_array(pa.array(data, from_pandas=True)), True
    except _CONVERSION_ERRORS as error:
        raise DataError(
            f"{keyword} is not a table: {error}\n  Give a dict of columns, or a list of records.", "bad_table"
        ) from None
    raise UsageError(
        f"{keyword} cannot be a {type(data).__name__}\n"
        "  Give paths, a frame, a two-dimensional array, records, or anything with __arrow_c_stream__.",
        "bad_table",
    )


def _named_levels(frame: Any) -> list[tuple[str, Any]]:
    """The named levels of a pandas index are columns, as they are in the frame's Parquet file."""
    levels = [(name, level) for level, name in enumerate(frame.index.names) if name is not None]
    return [
        (name, frame.index.get_level_values(level).to_series()) for name, level in levels if name not in frame.columns
    ]


def _from_gpu(frame: Any, keeps_index: bool) -> Iterator[pa.Table]:
    """A cuDF frame comes to the host a slice at a time, so it may be larger than the budget."""
    names = [name for name in frame.index.names if keeps_index and name is not None and name not in frame.columns]
    step = max(_SLICE_CELLS // max(len(frame.columns), 1), 1)
    for first in range(0, max(len(frame), 1), step):
        part = frame.iloc[first : first + step]
        table = (part.reset_index(level=names) if names else part).to_arrow(preserve_index=False)
        # cuDF gives no type to text that is all missing.
        fields = [field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in table.schema]
        yield table.cast(pa.schema(fields))


def _delta_dataset(table: Any) -> Any:
    """The table's version as it was loaded, with its files in a fixed order."""
    import pyarrow.dataset

    dataset = table.to_pyarrow_dataset()
    files = sorted(dataset.get_fragments(), key=lambda fragment: fragment.path)
    return pyarrow.dataset.FileSystemDataset(files, dataset.schema, dataset.format, dataset.filesystem)


def _iceberg_reader(scan: Any) -> pa.RecordBatchReader:
    """A file at a time, in a fixed order. The scan's own reader would load all of them ahead of the engine."""
    from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow

    if scan.limit is not None:
        return scan.to_arrow_batch_reader()
    files = ArrowScan(scan.table_metadata, scan.io, scan.projection(), scan.row_filter, scan.case_sensitive)
    tasks = sorted(scan.plan_files(), key=lambda task: task.file.file_path)
    schema = schema_to_pyarrow(scan.projection())
    batches = (batch.cast(schema) for task in tasks for batch in files.to_record_batches([task]))
    return pa.RecordBatchReader.from_batches(schema, batches)


def files_behind(data: Any) -> list[bytes]:
    """The files that a table is read from, as far as it shows them."""
    if is_a(data, "pyarrow.dataset", "FileSystemDataset") and data.filesystem.type_name == "local":
        return list(map(os.fsencode, data.files))
    if is_a(data, "polars", "LazyFrame"):
        # Its plan names the first file of each scan.
        scans = re.findall(
            r"SCAN \[(.*?)(?:, \.\.\. \d+ other sources)?\]$", data.explain(optimized=False), re.MULTILINE
        )
        return [os.fsencode(path) for paths in scans for path in paths.split(", ")]
    return []


def reader_over(stream: Any) -> pa.RecordBatchReader:
    """A reader is not wrapped again, since that would lose the type of what it raises."""
    return stream if isinstance(stream, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(stream)


def relayed(stream: Any, mailbox: Mailbox) -> pa.RecordBatchReader:
    """A reader for the engine's thread. The stream itself is read on the caller's, and so raises there."""
    reader = reader_over(stream)
    return pa.RecordBatchReader.from_batches(reader.schema, mailbox.relayed(_copies(reader)))


def _copies(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """The engine keeps the batches that fit, while their source may fill the same buffer again."""
    # Every slice of a column of views would carry all of its text.
    has_views = any("_view" in str(kind) for kind in reader.schema.types)
    for batch in reader:
        slices = 1 if has_views else batch.nbytes // _SLICE_BYTES + 1
        step = len(batch) // slices + 1
        for first in range(0, len(batch), step):
            columns = [pa.concat_arrays([cells], pa.system_memory_pool()) for cells in batch.slice(first, step).columns]
            yield pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def with_columns(stream: Any, names: Sequence[str], added: Mapping[str, np.ndarray]) -> pa.RecordBatchReader:
    """Renames the stream's columns, and adds some."""
    reader = reader_over(stream)
    fields = [*zip(names, reader.schema.types, strict=True)]
    schema = pa.schema(fields + [(name, pa.from_numpy_dtype(values.dtype)) for name, values in added.items()])

    def batches() -> Iterator[pa.RecordBatch]:
        first = 0
        for batch in reader:
            slices = [pa.array(values[first : first + len(batch)]) for values in added.values()]
            yield pa.RecordBatch.from_arrays(batch.columns + slices, schema=schema)
            first += len(batch)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _with_schema(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    def mismatch(problem: str) -> DataError:
        return DataError(
            f"a piece differs from the first: {problem}\n  Give all the same columns and types.", "bad_table"
        )

    if sorted(batch.schema.names) != sorted(schema.names):
        raise mismatch(f"it has the columns {batch.schema.names}")
    columns = []
    for field in schema:
        try:
            columns.append(batch[field.name].cast(field.type))
        except _CONVERSION_ERRORS:
            raise mismatch(f'column "{field.name}" is {batch[field.name].type}, not {field.type}') from None
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _with_plain_categories(column: Any) -> Any:
    """Intervals, as pd.cut gives them, and periods are names here."""
    is_coded = column.dtype == "category" and column.cat.categories.dtype.name.startswith(("interval", "period"))
    return column.cat.rename_categories(str) if is_coded else column


def _is_shared(column: Any) -> bool:
    """Whether Arrow can use the column's own memory, but for a bit for each row."""
    if isinstance(column.dtype, np.dtype):
        return column.dtype.kind in "biufMm" and np.asarray(column).flags.contiguous
    return (
        column.dtype.kind in "biufMm" or column.dtype == "category" or getattr(column.dtype, "storage", "") == "pyarrow"
    )


def _from_columns(names: Sequence[str], columns: Sequence[Any], keyword: str) -> tuple[Any, bool]:
    def converting(name: str, convert: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return convert(*arguments, from_pandas=True)
        except _CONVERSION_ERRORS as error:
            remedy = "Give its values one type, as astype(str) does, or leave it out of the table."
            raise DataError(f'{keyword}, column "{name}": {error}\n  {remedy}', "bad_table") from None

    def rows_of(column: Any, first: int, end: int) -> Any:
        return getattr(column, "iloc", column)[first:end]

    def type_of(name: str, column: Any) -> pa.DataType:
        if column.dtype == object:
            return converting(name, pa.infer_type, np.asarray(column))
        return converting(name, pa.array, rows_of(column, 0, 1)).type

    if all(map(_is_shared, columns)):
        return pa.table(
            [converting(name, pa.array, column) for name, column in zip(names, columns, strict=True)], names
        ), True
    schema = pa.schema([(name, type_of(name, column)) for name, column in zip(names, columns, strict=True)])
    step = max(_SLICE_CELLS // len(columns), 256)

    def batches() -> Iterator[pa.RecordBatch]:
        for first in range(0, len(columns[0]), step):
            arrays = [
                converting(field.name, pa.array, rows_of(column, first, first + step), field.type)
                for field, column in zip(schema, columns, strict=True)
            ]
            yield from pa.Table.from_arrays(arrays, schema=schema).to_batches()

    return pa.RecordBatchReader.from_batches(schema, batches()), False


class _Piece:
    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule


def table_of(capsule: object) -> pa.Table:
    """Rows that the engine has returned."""
    return pa.RecordBatchReader.from_stream(_Piece(capsule)).read_all()


def reader_of(capsules: Iterator[object]) -> pa.RecordBatchReader:
    """Rows that the engine streams. The first piece has none."""
    schema = table_of(next(capsules)).schema
    return pa.RecordBatchReader.from_batches(
        schema, InThisProcess(batch for capsule in capsules for batch in table_of(capsule).to_batches())
    )


def with_time_index(data: Any) -> Any:
    """A pandas frame's index of times becomes a column. It need not have a name."""
    if is_a(data, "pandas", "DataFrame") and is_a(data.index, "pandas", "DatetimeIndex"):
        name = data.index.name or "time"
        return data if name in data.columns else data.reset_index(names=name)
    return data
