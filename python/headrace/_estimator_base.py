"""What the scikit-learn estimators share: turning X into a table, and calling the engine."""

import dataclasses
import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._commands import describe
from ._errors import UsageError
from ._model import Model, train
from ._options import Location, Names, Size
from ._request import is_location
from ._result import Result
from ._tables import is_a, reader_over, stream_of, with_columns

_SPARSE_COLUMN = "x"
# In scikit-learn, it is usual to give rows no weight, and to give the same rows again.
_ROUTINE = ("skipped_rows", "rows_seen_before")


def names_files(X: object) -> bool:
    return is_location(X) or (isinstance(X, list | tuple) and len(X) > 0 and all(map(is_location, X)))


def model_names(columns: Sequence[str]) -> list[str]:
    """What the model calls each column. These names are unique and trimmed, so the engine keeps them."""
    trimmed = [name.strip(" \t") for name in columns]
    given = set(trimmed)
    names: dict[str, None] = {}
    for position, name in enumerate(trimmed, 1):
        if not name or name in names:
            base = name or f"column_{position}"
            copies = itertools.chain([base], (f"{base}_{copy}" for copy in itertools.count(2)))
            name = next(copy for copy in copies if copy not in given and copy not in names)
        names[name] = None
    return list(names)


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Estimator(BaseEstimator):  # type: ignore[misc]
    drop: Names | None = None
    types: Mapping[str, str | type] | None = None
    memory: Size | None = None
    threads: int | None = None
    cache_dir: Location | None = None
    device: Literal["auto", "cpu", "cuda"] | None = None
    gpu_memory: Size | None = None
    random_state: Any = None

    _takes_sparse: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _resources(self, X: object) -> dict[str, Any]:
        # Folds of an array would only crowd the cache.
        no_cache = not names_files(X) and self.cache_dir is None
        return {"memory": self.memory, "threads": self.threads, "cache_dir": self.cache_dir, "no_cache": no_cache}

    def _checked(self, X: Any, reset: bool) -> Any:
        """X as paths, a frame, an array or a CSR matrix."""
        if names_files(X):
            return X
        if not (
            is_a(X, "pandas", "DataFrame") or is_a(X, "polars", "DataFrame") or isinstance(X, pa.Table | pa.RecordBatch)
        ):
            has_text = isinstance(X, list | tuple) and np.asarray(X[:100]).dtype.kind == "U"
            X = np.array(X, object) if has_text else X  # NumPy would make the numbers beside it text too.
            X = check_array(
                X, accept_sparse=self._takes_sparse and "csr", dtype=None, ensure_all_finite=False, estimator=self
            )
            X = _numbers_where_possible(X) if X.dtype == object else X
        if not reset and self._by_name:
            return X
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _remember_columns(self, X: Any) -> None:
        self._by_name = names_files(X)
        self._is_sparse = scipy.sparse.issparse(X)
        if self._by_name:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
            self._columns = []
        else:
            names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
            self._columns = [_SPARSE_COLUMN] if self._is_sparse else list(names)

    def _unused_name(self, name: str) -> str:
        taken = {column.lower() for column in model_names(self._columns)}
        while name in taken:
            name += "_"
        return name

    def _table(self, X: Any, added: Mapping[str, np.ndarray]) -> Any:
        if names_files(X):
            return X
        if self._is_sparse:
            X = _as_maps(scipy.sparse.csr_array(X))
        stream, is_resident = stream_of(X.toarray() if scipy.sparse.issparse(X) else X, "X", keeps_index=False)
        reader = reader_over(stream)
        reader = with_columns(reader, model_names(self._columns or reader.schema.names), added)
        return reader.read_all() if is_resident else reader

    def _train(self, X: Any, labels: Any, sample_weight: Any, start: Model | None, **options: Any) -> None:
        """For files, `labels` and `sample_weight` are names of columns."""
        added = {}
        if names_files(X):
            if not all(isinstance(name, str | None) for name in (labels, sample_weight)):
                raise UsageError(
                    "X is text, which is taken for paths, so y and sample_weight must name columns", "bad_option"
                )
            options.update(target=labels, weight=sample_weight)
        else:
            if labels is not None:
                options["target"] = self._target if start and self._by_name else self._unused_name("label")
                added[options["target"]] = labels
            if sample_weight is not None:
                options["weight"] = self._unused_name("weight")
                added[options["weight"]] = _weights(sample_weight, X.shape[0])
            if start is None and X.shape[0] < 2:
                raise UsageError(f"a model cannot be started from {X.shape[0]} sample", "no_training_rows")
        state = self.random_state
        seed = (
            state if state is None or isinstance(state, numbers.Integral) else check_random_state(state).randint(2**31)
        )
        options.update(self._resources(X), seed=seed, _muted=_ROUTINE, drop=self.drop, types=self.types)
        options.update(device=self.device, gpu_memory=self.gpu_memory)
        if labels is not None:
            options["allow_leak"] = True
        self.model_ = train(self._table(X, added), split=0, init=start, full_step=start is not None, **options)
        self._target: Any = options.get("target")

    def _metrics(self, X: Any, target: str | None, sample_weight: Any) -> Result:
        """The model's scores, for labels and weights that are columns of X."""
        check_is_fitted(self)
        if not isinstance(sample_weight, str | None):
            raise UsageError("y names a column, so sample_weight must name one too", "bad_option")
        resources = self._resources(X)
        if sample_weight is not None:
            describe(X, columns=[sample_weight], **resources)  # It refuses an absent column, which `evaluate` ignores.
        model = Model(self.model_._native.scored_by(target or "", sample_weight or ""))
        return Result(model.evaluate(X, **resources).metrics)

    def _predictions(self, X: Any, **options: Any) -> pa.Table:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        return self.model_.predict(self._table(X, {}), **self._resources(X), **options)


def matrix_of(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([table[name].to_numpy() for name in names])


def _weights(given: Any, rows: int) -> np.ndarray:
    weights = np.full(rows, float(given)) if isinstance(given, numbers.Real) else np.asarray(given, np.float64)
    if weights.shape != (rows,):
        raise UsageError(f"sample_weight has the shape {weights.shape}, and X has {rows} rows", "bad_option")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise UsageError("sample_weight must be finite, never negative, and not all zero", "bad_option")
    return weights


def _numbers_where_possible(X: np.ndarray) -> Any:
    """An array of objects may hold numbers in some columns, and categories in others."""
    import pandas as pd

    def converted(column: np.ndarray) -> np.ndarray:
        has_text = any(isinstance(cell, str) for cell in column)
        return column if has_text else np.where(pd.isna(column), np.nan, column).astype(np.float64)

    return pd.DataFrame(dict(enumerate(map(converted, X.T))))


def _as_maps(X: Any) -> pa.Table:
    cells = pa.MapArray.from_arrays(
        pa.array(X.indptr, pa.int32()), pa.array(X.indices, pa.int32()), X.data.astype(np.float64)
    )
    return pa.table({_SPARSE_COLUMN: cells})
