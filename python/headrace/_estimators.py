"""Classifier and Regressor, as scikit-learn estimators."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ._errors import UsageError
from ._estimator_base import Estimator, matrix_of, model_names, names_files
from ._model import Model

_PARAMS = (
    "l1 l2 rate bits rounds depth bins min_child_weight subsample colsample plain "
    "hidden embedding pieces dropout precision batch"
)


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class _Supervised(Estimator):
    model: str = dataclasses.field(default="linear", kw_only=False)
    effort: Literal["quick", "standard", "best"] | None = None
    epochs: int | None = None
    cross: str | Sequence[str | tuple[str, str]] | None = None
    l1: float | None = None
    l2: float | None = None
    rate: float | None = None
    bits: int | None = None
    rounds: int | None = None
    depth: int | None = None
    bins: int | None = None
    min_child_weight: float | None = None
    subsample: float | None = None
    colsample: float | None = None
    plain: bool | None = None
    hidden: int | Sequence[int] | None = None
    embedding: int | None = None
    pieces: int | None = None
    dropout: float | None = None
    precision: Literal["fp32", "bf16", "fp16"] | None = None
    batch: int | None = None
    monotone: str | Mapping[str, str | int] | None = None

    _takes_sparse: ClassVar[bool] = True

    def _inputs(self, X: Any, y: Any, start: Model | None) -> tuple[Any, Any]:
        if y is None:
            raise UsageError(
                f"{type(self).__name__} requires y to be passed, but the target y is None", "missing_option"
            )
        if isinstance(y, str) and not names_files(X):
            raise UsageError("y can name a column only if X names files\n  Pass the column's values.", "bad_option")
        X = self._checked(X, reset=start is None)
        if start is None:
            self._remember_columns(X)
        if not names_files(X):
            y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
            check_consistent_length(X, y)
        return X, y

    def _learn(self, X: Any, y: Any, sample_weight: Any, start: Model | None, **options: Any) -> Self:
        params = {name: getattr(self, name) for name in _PARAMS.split() if getattr(self, name) is not None}
        if start is not None:
            params.pop("bits", None)
        options["effort"] = self.effort if start is None else None
        options.update(model=self.model, epochs=self.epochs, cross=self.cross, monotone=self.monotone, params=params)
        self._train(X, y, sample_weight, start, **options)
        return self

    @property
    def coef_(self) -> np.ndarray:
        """A linear model's slope for each column of X, in that column's units.

        A column with heavy tails has a curved effect, and this is its slope at its mean. One that was left out has 0.
        """
        return np.asarray(self._shaped(self._slopes()[:, 1:]))

    @property
    def intercept_(self) -> Any:
        return self._shaped(self._slopes()[:, 0])

    def _shaped(self, by_output: np.ndarray) -> Any:
        """Puts the outputs in the order and the shape that scikit-learn has for this kind of estimator."""
        return by_output[0] if len(by_output) == 1 else by_output

    def _slopes(self) -> np.ndarray:
        """A row for each of the model's outputs, with the intercept and then a slope for each column."""
        try:
            found = self.model_.inspect(coefficients=True)
        except UsageError as error:
            raise AttributeError(f"{self.model_.kind} models have no coefficients") from error
        sloped = {slope["column"] for slope in found.slopes}
        names = [None, *model_names(self._columns)]
        used = {feature["name"] for feature in found.features} - {found.get("exposure")}
        if self._is_sparse or self._by_name or found.unlisted or not used <= sloped & set(names):
            raise AttributeError(
                "unless X is a table of amounts, there is only model_.inspect(coefficients=True).coefficients"
            )
        by_output: dict[str | None, dict[str | None, float]] = {}
        for slope in found.slopes:
            by_output.setdefault(slope.get("output"), {})[slope["column"]] = slope["coefficient"]
        return np.array([[slopes.get(name, 0.0) for name in names] for slopes in by_output.values()])

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share, as `inspect` gives it."""
        importance = self.model_.inspect().get("importance", {})
        if self._is_sparse or self._by_name:
            raise AttributeError("without a dense X, there is only model_.inspect().importance")
        names = model_names(self._columns)
        members = {name: share for name, share in importance.items() if name not in names}  # Of structs.
        return np.array(
            [
                importance.get(name, 0.0)
                + sum(share for member, share in members.items() if member.startswith(f"{name}."))
                for name in names
            ]
        )


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    """A model of any kind that takes a target, for two or more classes.

    X may hold text, categories, times and gaps, or name files, and then y names their column. The parameters are
    options of `headrace.train` and entries of its `param`; None leaves one to headrace. `model_` is the Model.
    """

    balance: Literal["none", "weights", "resample"] = "none"
    threshold: float | str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, None, sample_weight, None)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """The first call settles the columns, their scales, and the classes: `classes`, or else those in `y`."""
        start = getattr(self, "model_", None)
        if start is not None and classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise UsageError(
                f"classes={classes!r} is not the same as on the first call: {self.classes_!r}", "bad_option"
            )
        return self._fit(X, y, classes, sample_weight, start)

    def predict(self, X: Any) -> np.ndarray:
        answers = self._predictions(X)["prediction"].to_numpy()
        return np.asarray(answers.astype(self.classes_.dtype) if self._by_name else self.classes_[answers])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        if isinstance(y, str):
            return float(self._metrics(X, y, sample_weight).accuracy)
        return float(super().score(X, y, sample_weight))

    def predict_proba(self, X: Any) -> np.ndarray:
        table = self._predictions(X, all_probabilities=True)
        return matrix_of(table, [f"probability_{label}" for label in self._labels])

    def _fit(self, X: Any, y: Any, classes: Any, sample_weight: Any, start: Model | None) -> Self:
        X, y = self._inputs(X, y, start)
        if start is not None and self._by_name != names_files(X):
            raise UsageError("partial_fit takes files each time, or never", "bad_option")
        options = {"balance": self.balance, "threshold": self.threshold}
        if self._by_name:
            self._learn(X, y, sample_weight, start, classes=classes, task="classification", **options)
            self._take_classes_from_model()
            return self
        check_classification_targets(y)
        known = self.classes_ if start is not None else np.unique(y if classes is None else classes)
        if len(unknown := np.setdiff1d(y, known)) > 0:
            raise UsageError(
                f"y has labels that are not among the classes: {unknown[:5]!r}\n"
                "  Pass them all as classes= to the first partial_fit.",
                "unknown_label",
            )
        if len(known) < 2:
            raise UsageError(
                "y has only one class\n  A model needs two to tell apart. partial_fit takes classes=.", "one_class"
            )
        self._learn(X, np.searchsorted(known, y), sample_weight, start, classes=range(len(known)), **options)
        self.classes_: np.ndarray = known
        self._labels: list[str] = [str(code) for code in range(len(known))]
        return self

    def _shaped(self, by_output: np.ndarray) -> Any:
        classes = self.model_.classes
        if self.model_.task == "binary":
            return by_output if classes[1] == self._labels[1] else -by_output
        return by_output[[classes.index(label) for label in self._labels]]

    def _take_classes_from_model(self) -> None:
        labels = self.model_.classes
        if not labels:
            del self.model_
            raise UsageError(
                "y has too many different numbers for classes\n"
                "  List them as classes= to partial_fit, or use Regressor.",
                "bad_task",
            )
        kind = self.model_.inspect().target_type
        if kind == "bool" and {label.lower() for label in labels} == {"true", "false"}:
            values = np.array([label.lower() == "true" for label in labels])
        else:
            values = np.array(labels).astype({"int": np.int64, "float": np.float64}.get(kind, object))
        order = np.argsort(values)
        self.classes_, self._labels = values[order], [labels[index] for index in order]


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Regressor(RegressorMixin, _Supervised):  # type: ignore[misc]
    """A model of any kind that takes a target, for a number. It takes X and its parameters as Classifier does.

    `exposure` names a column of X.
    """

    loss: str | None = None
    exposure: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, None)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The first call settles the columns and their scales."""
        return self._fit(X, y, sample_weight, getattr(self, "model_", None))

    def predict(self, X: Any) -> np.ndarray:
        return np.array(self._predictions(X)["prediction"])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        if isinstance(y, str):
            return float(self._metrics(X, y, sample_weight).r2)
        return float(super().score(X, y, sample_weight))

    def _fit(self, X: Any, y: Any, sample_weight: Any, start: Model | None) -> Self:
        X, y = self._inputs(X, y, start)
        labels = y if names_files(X) else y.astype(np.float64)
        return self._learn(X, labels, sample_weight, start, task="regression", loss=self.loss, exposure=self.exposure)
