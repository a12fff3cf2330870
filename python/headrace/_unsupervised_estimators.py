"""KMeans and PCA, as scikit-learn estimators. Both work on standardised columns, where a gap counts as the mean."""

import dataclasses
import warnings
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from ._commands import sql
from ._errors import DataError, UsageError
from ._estimator_base import Estimator, matrix_of, model_names, names_files
from ._model import Model


class _Unsupervised(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    def _learn(self, X: Any, sample_weight: Any, start: Model | None, vectors: str, **options: Any) -> np.ndarray:
        """Returns the model's centres or components, with 0 for each column that it does not use."""
        self._train(X, None, sample_weight, start, **options)
        about = self.model_.inspect()
        features = {feature.name: feature for feature in about.features}
        self._names = model_names(self._columns) or sorted(features)
        if self._by_name:
            self.feature_names_in_ = np.array(self._names, object)
        self._is_used = np.array([name in features for name in self._names])
        self.mean_ = np.array([features[name].mean if name in features else 0.0 for name in self._names])
        self.scale_ = np.array([features[name].deviation if name in features else 1.0 for name in self._names])
        if not names_files(X) and not self._is_used.all():
            self.mean_[~self._is_used] = np.nan_to_num(self._matrix(X[:1], ~self._is_used)[0])
        self._n_features_out = len(about[vectors])
        return np.array([[vector.get(name, 0.0) for name in self._names] for vector in about[vectors]])

    def _begin(self, X: Any, reset: bool) -> Any:
        X = self._checked(X, reset)
        if reset:
            self._remember_columns(X)
        return X

    def _matrix(self, X: Any, chosen: np.ndarray) -> np.ndarray:
        """The chosen columns as numbers, with NaN for a gap or for what is no number."""
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
            return X[:, chosen].astype(np.float64)
        table = sql("FROM data", X, **self._resources(X)) if names_files(X) else pa.table(self._table(X, {}))
        return np.column_stack(
            [
                _numbers(table[name])
                for name, is_chosen in zip(model_names(self._names), chosen, strict=True)
                if is_chosen
            ]
        )


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class KMeans(ClusterMixin, _Unsupervised):  # type: ignore[misc]
    """K-means on standardised columns, in which `inertia_` and distances are. `cluster_centers_` are in X's units."""

    n_clusters: int = dataclasses.field(default=8, kw_only=False)
    epochs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._fit(X, sample_weight, None)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """The first call settles the columns and their scales."""
        return self._fit(X, sample_weight, getattr(self, "model_", None))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        self.fit(X, sample_weight=sample_weight)
        return self.predict(X) if names_files(X) else self.labels_

    def predict(self, X: Any) -> np.ndarray:
        return np.array(self._predictions(X)["cluster"])

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance from each centre."""
        check_is_fitted(self)
        used = self._is_used
        rows = (self._matrix(self._checked(X, reset=False), used) - self.mean_[used]) / self.scale_[used]
        centres = ((self.cluster_centers_ - self.mean_) / self.scale_)[:, used]
        return np.asarray(euclidean_distances(np.nan_to_num(rows, posinf=0, neginf=0), centres))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The inertia of X, negated."""
        if isinstance(sample_weight, str):
            return -float(self._metrics(X, None, sample_weight).inertia)
        squares = np.square(self._predictions(X)["distance"].to_numpy())
        return -float(np.sum(squares if sample_weight is None else squares * sample_weight))

    def _fit(self, X: Any, sample_weight: Any, start: Model | None) -> Self:
        given, X = X, self._begin(X, reset=start is None)
        centres = self._centres(X, sample_weight, start, None if start else self.n_clusters)
        if len(centres) < self.n_clusters:
            message = f"X has only {len(centres)} distinct clusters, so the other centres repeat them"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self._n_features_out = max(self.n_clusters, len(centres))
        self.cluster_centers_: np.ndarray = np.where(self._is_used, centres, self.mean_)[
            np.arange(self._n_features_out) % len(centres)
        ]
        self.inertia_ = self.model_.metrics.inertia
        self.n_iter_ = self.model_.report.passes
        if not names_files(X):
            self.labels_: np.ndarray = self.predict(given)
        return self

    def _centres(self, X: Any, sample_weight: Any, start: Model | None, count: int | None) -> np.ndarray:
        params = {"k": count} if count is not None else {}
        try:
            return self._learn(X, sample_weight, start, "centres", model="kmeans", epochs=self.epochs, params=params)
        except DataError as error:
            if error.code != "too_few_points" or not count or names_files(X):
                raise
            return self._centres(
                X, sample_weight, start, min(count - 1, len(np.unique(np.asarray(X).astype(str), axis=0)))
            )


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class PCA(_Unsupervised):
    """Principal components of standardised columns: a StandardScaler and scikit-learn's PCA in one."""

    n_components: int | None = dataclasses.field(default=None, kw_only=False)
    method: Literal["exact", "randomised"] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._begin(X, reset=True)
        self._fit(X, None)
        self.n_samples_seen_ = self.model_.report.rows.train
        self._covariance: np.ndarray | None = None
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Gives the components of all the rows so far, from their running covariance.

        After `fit`, that starts from the components that were kept, and so is exact only if all of them were.
        """
        if names_files(X) or getattr(self, "_by_name", False):
            raise UsageError(
                "PCA.partial_fit takes no files\n  Give them all to fit, which reads only new ones.", "bad_option"
            )
        is_first = not hasattr(self, "model_")
        X = self._begin(X, reset=is_first)
        self._names = model_names(self._columns)
        rows = self._matrix(X, np.ones(len(self._columns), bool))
        count, mean, covariance = (0, np.zeros(rows.shape[1]), 0.0) if is_first else self._moments()
        is_present = np.isfinite(rows)
        usual = mean if count else np.where(is_present, rows, 0).sum(0) / np.maximum(is_present.sum(0), 1)
        offsets = np.where(is_present, rows - usual, 0)
        total = count + len(rows)
        shift = offsets.sum(0) / total
        mean, covariance = usual + shift, (count * covariance + offsets.T @ offsets) / total - np.outer(shift, shift)

        # The engine is given twice as many rows as there are columns, which have just these moments.
        scale = np.sqrt(np.maximum(np.diag(covariance), 0))
        values, vectors = np.linalg.eigh(covariance / np.outer(*[np.where(scale > 0, scale, 1)] * 2))
        spread = (vectors * np.sqrt(np.maximum(values, 0) * len(values))).T * scale
        self._fit(np.vstack([mean + spread, mean - spread]), total)
        self.n_samples_seen_, self._covariance, self._exact_mean = total, covariance, mean
        return self

    def transform(self, X: Any) -> np.ndarray:
        table = self._predictions(X)
        return matrix_of(table, table.column_names)

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(check_array(X) @ self.components_ * self.scale_ + self.mean_)

    def _fit(self, X: Any, rows: int | None) -> None:
        params = {"components": self.n_components, "method": self.method}
        given = {name: value for name, value in params.items() if value is not None}
        self.components_ = self._learn(X, None, None, "components", model="pca", params=given)
        self.n_components_ = len(self.components_)
        self.explained_variance_ratio_ = np.array(self.model_.metrics.explained_variance_ratio)
        rows = rows or self.model_.report.rows.train
        self.explained_variance_ = self.explained_variance_ratio_ * self._is_used.sum() * rows / (rows - 1)

    def _moments(self) -> tuple[int, np.ndarray, Any]:
        if self._covariance is not None:
            return self.n_samples_seen_, self._exact_mean, self._covariance
        correlation = self.components_.T * (self.explained_variance_ratio_ * self._is_used.sum()) @ self.components_
        np.fill_diagonal(correlation, self._is_used)
        return self.n_samples_seen_, self.mean_, correlation * np.outer(self.scale_, self.scale_)


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    values = column.to_numpy()
    if values.dtype.kind in "Mm":
        return np.asarray((values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"))
    is_number = values.dtype.kind in "biuf" or pa.types.is_boolean(column.type) or pa.types.is_decimal(column.type)
    return np.asarray(values, np.float64) if is_number else np.full(len(values), np.nan)
