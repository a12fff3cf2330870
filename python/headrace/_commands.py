"""The commands that need no more than their options."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from . import _engine, _options
from ._errors import UsageError
from ._job import Job
from ._options import Data, Location
from ._request import Request, documented
from ._result import Result

if TYPE_CHECKING:
    import pyarrow as pa

    from ._model import Model


def start(
    command: str, given: Mapping[str, object], streams: bool = False
) -> Job[tuple[str, str, str, _engine.Model | None]]:
    request = Request(command, given)
    native = request.native()
    return Job(
        lambda watch: _engine.run(command, native, watch, streams, functools.partial(request.connect, watch)),
        request.quiet,
        muted=request.muted,
        mailbox=request.mailbox,
    )


def run(command: str, given: Mapping[str, object], stream: bool = False) -> Any:
    """The rows, if the command returns any, and otherwise its Result."""
    if stream:
        from ._tables import reader_of

        if given.get("output") is not None:
            raise UsageError("stream=True and output= both take the rows\n  Give one of them.", "bad_option")
        return reader_of(start(command, given, streams=True).pieces())
    (text, summary, page, _), pieces = start(command, given).finish()
    if not pieces:
        return Result.parse(text, summary, page)
    from ._tables import table_of

    return table_of(pieces[0])


@overload
def predict(
    model: Model | Location, data: Data = None, *, stream: Literal[False] = False, **options: Unpack[_options.Predict]
) -> pa.Table: ...
@overload
def predict(
    model: Model | Location, data: Data = None, *, stream: Literal[True], **options: Unpack[_options.Predict]
) -> pa.RecordBatchReader: ...
@overload
def predict(
    model: Model | Location, data: Data = None, *, output: Location, **options: Unpack[_options.Predict]
) -> Result: ...
@overload
def predict(
    model: Model | Location,
    data: Data = None,
    *,
    output: Location | None = None,
    stream: bool = False,
    **options: Unpack[_options.Predict],
) -> Any: ...
@documented("predict")
def predict(
    model: Model | Location,
    data: Data = None,
    *,
    output: Location | None = None,
    stream: bool = False,
    **options: Unpack[_options.Predict],
) -> Any:
    """A prediction for each row, in order: as a pyarrow.Table, as a RecordBatchReader with `stream`, or in `output`."""
    return run("predict", {"MODEL": model, "DATA": data, "output": output, **options}, stream)


@overload
def sql(
    query: Location, data: Data = None, *, stream: Literal[False] = False, **options: Unpack[_options.Sql]
) -> pa.Table: ...
@overload
def sql(
    query: Location, data: Data = None, *, stream: Literal[True], **options: Unpack[_options.Sql]
) -> pa.RecordBatchReader: ...
@overload
def sql(query: Location, data: Data = None, *, output: Location, **options: Unpack[_options.Sql]) -> Result: ...
@overload
def sql(
    query: Location,
    data: Data = None,
    *,
    output: Location | None = None,
    stream: bool = False,
    **options: Unpack[_options.Sql],
) -> Any: ...
@documented("sql")
def sql(
    query: Location,
    data: Data = None,
    *,
    output: Location | None = None,
    stream: bool = False,
    **options: Unpack[_options.Sql],
) -> Any:
    """A query's rows: as a pyarrow.Table, as a RecordBatchReader with `stream`, or in `output`.

    `data` is the query's table `data`, and `tables` names others.
    """
    return run("sql", {"QUERY": query, "DATA": data, "output": output, **options}, stream)


@overload
def anomalies(
    data: Data = None, *, stream: Literal[False] = False, **options: Unpack[_options.Anomalies]
) -> pa.Table: ...
@overload
def anomalies(
    data: Data = None, *, stream: Literal[True], **options: Unpack[_options.Anomalies]
) -> pa.RecordBatchReader: ...
@overload
def anomalies(data: Data = None, *, output: Location, **options: Unpack[_options.Anomalies]) -> Result: ...
@documented("anomalies")
def anomalies(
    data: Data = None, *, output: Location | None = None, stream: bool = False, **options: Unpack[_options.Anomalies]
) -> Any:
    """Each row with its `score` and whether it is an `anomaly`: as a pyarrow.Table, a `stream`, or in `output`."""
    if options.get("method") == "seasonal":
        from ._tables import with_time_index

        data = with_time_index(data)
    return run("anomalies", {"DATA": data, "output": output, **options}, stream)


@overload
def graph(data: Data = None, *, stream: Literal[False] = False, **options: Unpack[_options.Graph]) -> pa.Table: ...
@overload
def graph(data: Data = None, *, stream: Literal[True], **options: Unpack[_options.Graph]) -> pa.RecordBatchReader: ...
@overload
def graph(data: Data = None, *, output: Location, **options: Unpack[_options.Graph]) -> Result: ...
@documented("graph")
def graph(
    data: Data = None, *, output: Location | None = None, stream: bool = False, **options: Unpack[_options.Graph]
) -> Any:
    """Measures of each node of an edge list: as a pyarrow.Table, as a `stream`, or in `output`."""
    return run("graph", {"DATA": data, "output": output, **options}, stream)


def report(command: str, given: Mapping[str, object]) -> Result:
    text, summary, page, _ = start(command, given).finish()[0]
    return Result.parse(text, summary, page)


@documented("evaluate")
def evaluate(model: Model | Location, data: Data = None, **options: Unpack[_options.Evaluate]) -> Result:
    """Scores a model on labelled rows."""
    return report("evaluate", {"MODEL": model, "DATA": data, **options})


@documented("compare")
def compare(
    old: Model | Location, new: Model | Location, data: Data = None, **options: Unpack[_options.Compare]
) -> Result:
    """Scores two models on the same labelled rows. The `verdict` on the new one is "better", "same" or "worse"."""
    return report("compare", {"OLD": old, "NEW": new, "DATA": data, **options})


@documented("drift")
def drift(model: Model | Location, data: Data = None, **options: Unpack[_options.Drift]) -> Result:
    """Compares rows with the model's training rows. `drifted` is the verdict, and `columns` has one for each input."""
    return report("drift", {"MODEL": model, "DATA": data, **options})


@documented("describe")
def describe(data: Data = None, target: str | None = None, **options: Unpack[_options.Describe]) -> Result:
    """Sums up each column, and flags what would trouble a model. `pandas.DataFrame(result.columns)` is a table."""
    return report("describe", {"DATA": data, "target": target, **options})


@documented("plan")
def plan(data: Data = None, target: str | None = None, **options: Unpack[_options.Plan]) -> Result:
    """Estimates from a sample what `train` would take with the same options, and where it would fit."""
    return report("plan", {"DATA": data, "target": target, **options})


@documented("doctor")
def doctor(**options: Unpack[_options.Doctor]) -> Result:
    """Checks this machine, its libraries and its GPUs. Each of the `findings` that is not "ok" has a `fix`."""
    return report("doctor", options)


@documented("inspect")
def inspect(model: Model | Location, **options: Unpack[_options.Inspect]) -> Result:
    """What a model is, what it was trained on, and which columns matter."""
    return report("inspect", {"MODEL": model, **options})


@documented("export")
def export(model: Model | Location, output: Location, **options: Unpack[_options.Export]) -> Result:
    """Writes the model as ONNX, as a model repository for Triton, or in XGBoost's format."""
    return report("export", {"MODEL": model, "output": output, **options})


@documented("prepare")
def prepare(
    data: Data = None, target: str | None = None, *, output: Location, **options: Unpack[_options.Prepare]
) -> Result:
    """Writes split and transformed rows as Parquet, for other trainers."""
    return report("prepare", {"DATA": data, "target": target, "output": output, **options})
