"""Run a peer of the losses suite, compare it with a file of headrace's predictions, and print the result as JSON.

usage: loss_peers.py contributions MODEL.json ROWS PREDICTIONS THREADS
       loss_peers.py poisson|monotone|quantiles|interval|ranking TABLE_DIR PREDICTIONS

Runs in the environment of bench/environment.yml. XGBoost is the library that the tests of the exports use.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance, ndcg_score

XGBOOST = Path(__file__).resolve().parents[1] / ".conda/lib/libxgboost.so"
PREDICT_CONTRIBUTIONS = 2
VALIDATION_SHARE = 0.1
LEVELS = (0.1, 0.5, 0.9)
INTERVAL = 0.9

Scores = dict[str, dict[str, float]]


def contributions(model: Path, rows: Path, ours: pl.DataFrame, threads: str) -> dict[str, float]:
    """Times XGBoost's call alone, with the model loaded and the rows in a DMatrix."""
    library = ctypes.CDLL(str(XGBOOST))
    library.XGBGetLastError.restype = ctypes.c_char_p

    def call(name: str, *arguments: object) -> None:
        if getattr(library, name)(*arguments) != 0:
            sys.exit(library.XGBGetLastError().decode())

    names = json.loads(model.read_text())["learner"]["feature_names"]
    cells = pl.read_parquet(rows).select(names).cast(pl.Float32).to_numpy(order="c")
    booster, matrix = ctypes.c_void_p(), ctypes.c_void_p()
    call("XGBoosterCreate", None, ctypes.c_uint64(0), ctypes.byref(booster))
    call("XGBoosterLoadModel", booster, bytes(model))
    call("XGBoosterSetParam", booster, b"nthread", threads.encode())
    address, sizes = ctypes.c_void_p(cells.ctypes.data), map(ctypes.c_uint64, cells.shape)
    call("XGDMatrixCreateFromMat", address, *sizes, ctypes.c_float(np.nan), ctypes.byref(matrix))

    config = {"type": PREDICT_CONTRIBUTIONS, "training": False, "strict_shape": False}
    config |= {"iteration_begin": 0, "iteration_end": 0}
    shape, values = ctypes.POINTER(ctypes.c_uint64)(), ctypes.POINTER(ctypes.c_float)()
    outputs = map(ctypes.byref, (shape, ctypes.c_uint64(), values))
    start = time.perf_counter()
    call("XGBoosterPredictFromDMatrix", booster, matrix, json.dumps(config).encode(), *outputs)
    seconds = time.perf_counter() - start

    theirs = np.ctypeslib.as_array(values, (shape[0], shape[1]))
    expected = ours.select(f"contribution_{name}" for name in [*names, "base"]).to_numpy()
    return {"seconds": seconds, "largest_difference": float(np.abs(theirs - expected).max())}


def random_tenth(count: int) -> np.ndarray:
    return np.random.default_rng(0).random(count) < VALIDATION_SHARE


def stop_early(
    options: dict[str, object], dataset: Callable[[np.ndarray], lightgbm.Dataset], is_validation: np.ndarray
) -> lightgbm.Booster:
    """`dataset` makes a Dataset of the training rows that a mask chooses."""
    fit = dataset(~is_validation)
    validation = dataset(is_validation).set_reference(fit)
    options = {"learning_rate": 0.05, "verbose": -1, **options}
    return lightgbm.train(options, fit, 2000, [validation], callbacks=[lightgbm.early_stopping(50, verbose=False)])


def poisson(train: pl.DataFrame, test: pl.DataFrame, ours: pl.DataFrame, is_monotone: bool = False) -> Scores:
    inputs = pl.concat([train, test]).drop("IDpol", "ClaimNb", "Exposure")
    categories = [column.name for column in inputs if not column.dtype.is_numeric()]
    coded = inputs.with_columns(pl.col(categories).cast(pl.String).rank("dense") - 1)
    rows, test_rows = np.split(coded.cast(pl.Float64).to_numpy(), [len(train)])
    claims, exposure = train["ClaimNb"].to_numpy(), train["Exposure"].to_numpy()
    rate = claims.sum() / exposure.sum()

    def dataset(mask: np.ndarray) -> lightgbm.Dataset:
        columns = {"feature_name": inputs.columns, "categorical_feature": categories}
        return lightgbm.Dataset(rows[mask], claims[mask], init_score=np.log(rate * exposure[mask]), **columns)

    directions = [int(is_monotone and name == "BonusMalus") for name in inputs.columns]
    model = stop_early({"objective": "poisson", "monotone_constraints": directions}, dataset, random_tenth(len(train)))
    theirs = model.predict(test_rows) * rate * test["Exposure"].to_numpy()
    return {
        who: {"deviance": mean_poisson_deviance(test["ClaimNb"], predicted)}
        for who, predicted in (("trees", ours["prediction"]), ("LightGBM", theirs))
    }


def houses(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return table.drop("MedHouseVal").to_numpy(), table["MedHouseVal"].to_numpy()


def coverage(labels: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> dict[str, float]:
    return {"coverage": float(np.mean((lower <= labels) & (labels <= upper))), "width": float(np.mean(upper - lower))}


def quantiles(train: pl.DataFrame, test: pl.DataFrame, ours: pl.DataFrame) -> Scores:
    """LightGBM needs a model for each quantile."""
    (rows, labels), (test_rows, truth) = houses(train), houses(test)

    def predict(level: float) -> np.ndarray:
        options = {"objective": "quantile", "alpha": level}
        model = stop_early(options, lambda mask: lightgbm.Dataset(rows[mask], labels[mask]), random_tenth(len(train)))
        return np.asarray(model.predict(test_rows))

    def score(columns: list[np.ndarray]) -> dict[str, float]:
        losses = {
            f"pinball at {level}": mean_pinball_loss(truth, column, alpha=level)
            for level, column in zip(LEVELS, columns, strict=True)
        }
        return {"pinball": float(np.mean([*losses.values()])), **losses, **coverage(truth, columns[0], columns[-1])}

    return {
        "trees": score([ours[f"quantile_{level}"].to_numpy() for level in LEVELS]),
        "LightGBM": score([predict(level) for level in LEVELS]),
    }


def interval(train: pl.DataFrame, test: pl.DataFrame, ours: pl.DataFrame) -> Scores:
    """LightGBM's interval has one width for all rows, from its absolute errors on the validation rows."""
    (rows, labels), (test_rows, truth), is_validation = houses(train), houses(test), random_tenth(len(train))
    model = stop_early({"objective": "l2"}, lambda mask: lightgbm.Dataset(rows[mask], labels[mask]), is_validation)
    reach = np.quantile(np.abs(labels[is_validation] - model.predict(rows[is_validation])), INTERVAL, method="higher")
    predicted = model.predict(test_rows)
    return {
        "trees": coverage(truth, ours["lower"].to_numpy(), ours["upper"].to_numpy()),
        "LightGBM": coverage(truth, predicted - reach, predicted + reach),
    }


def ranking(train: pl.DataFrame, test: pl.DataFrame, ours: pl.DataFrame) -> Scores:
    """Early stopping on so few groups is noisy, so LightGBM also runs with its defaults."""
    train, others = train.sort("BLOCK_ID", maintain_order=True), ("BLOCK_ID", "EXAMPLE_ID", "target")
    rows, labels, groups = train.drop(others).to_numpy(), train["target"].to_numpy(), train["BLOCK_ID"].to_numpy()

    def dataset(mask: np.ndarray) -> lightgbm.Dataset:
        return lightgbm.Dataset(rows[mask], labels[mask], group=np.unique(groups[mask], return_counts=True)[1])

    def score(scores: object) -> dict[str, float]:
        parts = test.select("BLOCK_ID", "target", score=np.asarray(scores)).partition_by("BLOCK_ID")
        each = [ndcg_score([part["target"].to_numpy()], [part["score"].to_numpy()], k=10) for part in parts]
        return {"ndcg": float(np.mean(each))}

    names = np.unique(groups)
    held_out = np.random.default_rng(0).choice(names, int(VALIDATION_SHARE * len(names)), replace=False)
    stopped = stop_early({"objective": "lambdarank", "eval_at": [10]}, dataset, np.isin(groups, held_out))
    default = lightgbm.train({"objective": "lambdarank", "verbose": -1}, dataset(np.full(len(train), True)))
    test_rows = test.drop(others).to_numpy()
    return {
        "trees": score(ours["score"]),
        "LightGBM": score(stopped.predict(test_rows)),
        "LightGBM's defaults": score(default.predict(test_rows)),
    }


CASES: dict[str, Callable[[pl.DataFrame, pl.DataFrame, pl.DataFrame], Scores]] = {
    "poisson": poisson,
    "monotone": partial(poisson, is_monotone=True),
    "quantiles": quantiles,
    "interval": interval,
    "ranking": ranking,
}


def main() -> None:
    job, *arguments = sys.argv[1:]
    if job == "contributions":
        model, rows, predictions, threads = arguments
        print(json.dumps(contributions(Path(model), Path(rows), pl.read_parquet(predictions), threads)))
        return
    folder, predictions = arguments
    train, test = (pl.read_parquet(Path(folder, f"{side}.parquet")) for side in ("train", "test"))
    print(json.dumps(CASES[job](train, test, pl.read_parquet(predictions))))


if __name__ == "__main__":
    main()
