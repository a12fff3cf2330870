from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from . import _commands, _engine, _options
from ._job import wait
from ._options import Data, Location
from ._request import documented, location_of
from ._result import Result

if TYPE_CHECKING:
    import pyarrow as pa


class Model:
    """A trained model, from `train` or `load`. It never changes, so threads can share it, and it pickles."""

    def __init__(self, native: _engine.Model, report: Result | None = None) -> None:
        self._native = native
        self._report = report

    @property
    def report(self) -> Result:
        """All that training reported: rows, cache, memory, warnings and more. For a loaded model, `inspect()`."""
        if self._report is None:
            self._report = self.inspect()
        return self._report

    @property
    def digest(self) -> str:
        """Covers the schema, transforms and parameters, and nothing else."""
        return str(self.report.model.digest)

    @property
    def kind(self) -> str:
        return str(self.report.model.kind)

    @property
    def task(self) -> str:
        return str(self.report.task)

    @property
    def classes(self) -> list[str]:
        """The labels, as text. For a binary task, the positive one is second."""
        return list(self.report.get("classes", []))

    @property
    def metrics(self) -> Result:
        """The scores on the test rows."""
        return Result(self.report.metrics)

    @property
    def baseline(self) -> Result:
        """The same scores for always answering the training rows' mean, or their class shares."""
        return Result(self.report.baseline)

    @overload
    def predict(
        self, data: Data = None, *, stream: Literal[False] = False, **options: Unpack[_options.Predict]
    ) -> pa.Table: ...
    @overload
    def predict(
        self, data: Data = None, *, stream: Literal[True], **options: Unpack[_options.Predict]
    ) -> pa.RecordBatchReader: ...
    @overload
    def predict(self, data: Data = None, *, output: Location, **options: Unpack[_options.Predict]) -> Result: ...
    @overload
    def predict(
        self,
        data: Data = None,
        *,
        output: Location | None = None,
        stream: bool = False,
        **options: Unpack[_options.Predict],
    ) -> Any: ...
    @documented("predict")
    def predict(self, data: Data = None, **options: Any) -> Any:
        """A prediction for each row: as a pyarrow.Table, as a RecordBatchReader with `stream`, or in `output`."""
        return _commands.predict(self, data, **options)

    @documented("evaluate")
    def evaluate(self, data: Data = None, **options: Unpack[_options.Evaluate]) -> Result:
        """Scores the model on labelled rows."""
        return _commands.evaluate(self, data, **options)

    @documented("drift")
    def drift(self, data: Data = None, **options: Unpack[_options.Drift]) -> Result:
        """Compares rows with the model's training rows."""
        return _commands.drift(self, data, **options)

    @documented("inspect")
    def inspect(self, **options: Unpack[_options.Inspect]) -> Result:
        """What the model is, what it was trained on, and which columns matter."""
        return _commands.inspect(self, **options)

    def export(self, output: Location, **options: Unpack[_options.Export]) -> Result:
        """Writes the model as ONNX, as a model repository for Triton, or in XGBoost's format."""
        return _commands.export(self, output, **options)

    def save(self, path: Location) -> None:
        """Writes the file that the program reads, whole or not at all."""
        location = location_of(path, "path")
        wait(lambda watch: self._native.write(location, watch))

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_()

    # A pickle holds the model's file, so it opens in later versions as that does.
    def __getstate__(self) -> dict[str, Any]:
        return {"file": self._native.to_bytes(), "report": self._report}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._native = _engine.Model.from_bytes(state["file"])
        self._report = state["report"]


def load(path: Location) -> Model:
    """Reads a model's file, from a path or a URL."""
    location = location_of(path, "path")
    return Model(wait(lambda watch: _engine.Model.read(location, watch)))


@documented("train")
def train(data: Data = None, target: str | None = None, **options: Unpack[_options.Train]) -> Model:
    """Trains a model, and scores it on held-out rows. Without `output`, it writes no file and keeps no checkpoints."""
    text, summary, page, native = _commands.start("train", {"DATA": data, "target": target, **options}).finish()[0]
    assert native is not None
    return Model(native, Result.parse(text, summary, page))
