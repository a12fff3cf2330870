"""Train models on tables that do not fit in memory.

    model = headrace.train("clicks/*.parquet", target="label", memory="512MiB")
    model.predict(frame)

Each command of the program is a function here, with the same options.
"""

import importlib
from typing import TYPE_CHECKING

from . import _engine, cache
from ._commands import (
    anomalies,
    compare,
    describe,
    doctor,
    drift,
    evaluate,
    export,
    graph,
    inspect,
    plan,
    predict,
    prepare,
    sql,
)
from ._errors import DataError, Error, HeadraceWarning, ResourceError, UsageError
from ._gpus import gpu_cluster, visible_gpus
from ._model import Model, load, train
from ._result import Result

if TYPE_CHECKING:
    from . import mlflow as mlflow
    from . import torch as torch
    from ._batches import Batch, Batches, SparseBatch, batches
    from ._cached import cached
    from ._estimators import Classifier, Regressor
    from ._serving import Server, bench, serve
    from ._unsupervised_estimators import PCA, KMeans

__version__ = _engine.version()
__all__ = [
    "PCA",
    "Batch",
    "Batches",
    "Classifier",
    "DataError",
    "Error",
    "HeadraceWarning",
    "KMeans",
    "Model",
    "Regressor",
    "ResourceError",
    "Result",
    "Server",
    "SparseBatch",
    "UsageError",
    "anomalies",
    "batches",
    "bench",
    "cache",
    "cached",
    "compare",
    "describe",
    "doctor",
    "drift",
    "evaluate",
    "export",
    "gpu_cluster",
    "graph",
    "inspect",
    "load",
    "plan",
    "predict",
    "prepare",
    "serve",
    "sql",
    "train",
    "visible_gpus",
]

# These wait until they are used, since they load large libraries.
_LAZY = {
    **dict.fromkeys(["Batch", "Batches", "SparseBatch", "batches"], "_batches"),
    **dict.fromkeys(["Classifier", "Regressor"], "_estimators"),
    **dict.fromkeys(["KMeans", "PCA"], "_unsupervised_estimators"),
    **dict.fromkeys(["Server", "bench", "serve"], "_serving"),
    "cached": "_cached",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("mlflow", "torch"):
            return importlib.import_module(f"headrace.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'headrace' has no attribute {name!r}")
        try:
            return getattr(importlib.import_module(f"headrace.{_LAZY[name]}"), name)
        except ModuleNotFoundError as error:
            if _LAZY[name].endswith("_estimators"):
                error.add_note(f"headrace.{name} needs the package `scikit-learn`, which the extra `sklearn` installs.")
            raise

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
