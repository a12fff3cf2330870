"""Logs models to MLflow. `mlflow.pyfunc.load_model` gives them back."""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import __version__
from ._errors import HeadraceWarning
from ._model import Model, load

try:
    import mlflow
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema
except ModuleNotFoundError as error:
    error.add_note("headrace.mlflow needs the package `mlflow`, which the extra `mlflow` installs.")
    raise

if TYPE_CHECKING:
    import pandas as pd
    from mlflow.models.model import ModelInfo

    from ._options import Location
    from ._result import Result

__all__ = ["log_model"]

_OUTPUT_TYPES = {"bool": "boolean", "int64": "long", "double": "double", "string": "string"}


def log_model(model: Model | Location, name: str = "model", **options: Any) -> ModelInfo:
    """Logs a model with its parameters, scores and report, in the active run or else in a new one.

    Other options, such as `registered_model_name`, are those of `mlflow.pyfunc.log_model`.
    """
    if not isinstance(model, Model):
        model = load(model)
    if mlflow.active_run() is None:
        with mlflow.start_run():
            return log_model(model, name, **options)

    with tempfile.TemporaryDirectory() as folder:
        file, report = Path(folder, "model.hrm"), Path(folder, "report.html")
        model.save(file)
        about = model.inspect(report=report, quiet=True)
        if "passes" in model.report:  # The report of training has more plots than a model's file can give.
            report.write_text(f'<!DOCTYPE html>\n<meta charset="utf-8">\n{model._repr_html_()}', encoding="utf-8")
        parameters = _parameters(about)
        defaults = {
            "signature": _signature(model, about),
            "pip_requirements": [f"headrace=={__version__}", "pandas"],
            "params": parameters,
            "metadata": {"digest": about.model.digest},
        }
        logged: ModelInfo = mlflow.pyfunc.log_model(
            name=name, loader_module=__name__, data_path=file, **defaults | options
        )
        mlflow.log_artifact(str(report), name)
    # A run's parameters cannot change, so those of a second model in it get that model's name.
    earlier = mlflow.get_run(logged.run_id).data.params
    prefix = f"{name}." if any(earlier.get(key, value) != value for key, value in parameters.items()) else ""
    mlflow.log_params({prefix + key: value for key, value in parameters.items()})
    scores = {prefix + key: value for key, value in about.metrics.items() if isinstance(value, int | float)}
    mlflow.log_metrics(scores, model_id=logged.model_id)
    return logged


def _parameters(about: Result) -> dict[str, str]:
    parameters = {"model": about.model.kind, "digest": about.model.digest}
    parameters |= {key: about[key] for key in ("task", "target", "loss", "positive") if key in about}
    parameters |= {option.replace(" ", "."): value for option, value in about.options.items()}
    origin = about.get("last_update", about.get("origin", {}))
    parameters |= {key: origin[key] for key in ("command", "trained_at") if key in origin}
    return parameters


def _signature(model: Model, about: Result) -> ModelSignature:
    """Inputs may have any type, since MLflow would refuse integers for a double, and gaps or categories for others."""
    names = sorted(feature.name for feature in about.features)
    with warnings.catch_warnings(action="ignore", category=HeadraceWarning):
        answer = model.predict({name: [None] for name in names}, allow_unknown=True, quiet=True)
    outputs = [ColSpec(_OUTPUT_TYPES[str(field.type)], field.name) for field in answer.schema]
    # The input `outer.inner` may come as that column, or as a member of the column `outer`.
    structs = sorted({name.partition(".")[0] for name in names} - {*names, ""})
    inputs = [ColSpec(AnyType(), name, required=name in names and "." not in name) for name in names + structs]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


class _Predictor:
    """What MLflow wraps as a pyfunc model."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, frame: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self._model.predict(frame, quiet=True).to_pandas().set_axis(frame.index)


def _load_pyfunc(path: str) -> _Predictor:
    """MLflow calls this function of the `loader_module`."""
    return _Predictor(load(path))
