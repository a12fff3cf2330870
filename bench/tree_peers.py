"""Time LightGBM on a folder from clicks.py or curves.py, and print the result as JSON.

Runs in the environment of bench/environment.yml.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import log_loss

CURVE_ROUNDS = (10, 20, 30, 50, 75, 100)
FOLDS = 5
PRIOR_ROWS = 200
MIN_VALUE_ROWS = 10


def target_means(train: pl.Series, test: pl.Series, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's mean label: over the other folds for a training row, and over all folds for a test row."""
    counts = train.fill_null("").value_counts(sort=True)
    common = counts.filter(pl.col("count") >= MIN_VALUE_ROWS).select(train.name).with_row_index("code")
    train_codes, test_codes = (
        values.fill_null("")
        .to_frame()
        .join(common, on=train.name, how="left", maintain_order="left")["code"]
        .fill_null(len(common))
        .to_numpy()
        for values in (train, test)
    )
    size = len(common) + 1
    cells = np.arange(len(train)) % FOLDS * size + train_codes
    rows, hits = (np.bincount(cells, weights, FOLDS * size).reshape(FOLDS, size) for weights in (None, label))
    all_rows, all_hits = rows.sum(axis=0) + PRIOR_ROWS, hits.sum(axis=0) + PRIOR_ROWS * label.mean()
    return ((all_hits - hits) / (all_rows - rows)).ravel()[cells], (all_hits / all_rows)[test_codes]


def matrices(data: Path, pattern: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The training inputs, the test inputs and the training labels. It reads a column at a time, to save memory."""
    test_rows = pl.read_parquet(data / "test.parquet").drop("label")
    label = pl.read_parquet(data / pattern, columns=["label"])["label"].to_numpy()
    train, test = (np.empty((rows, test_rows.width), np.float32, order="F") for rows in (len(label), len(test_rows)))
    for index, column in enumerate(test_rows):
        values = pl.read_parquet(data / pattern, columns=[column.name])[column.name]
        if column.dtype == pl.String:
            train[:, index], test[:, index] = target_means(values, column, label)
        else:
            train[:, index], test[:, index] = values.cast(pl.Float32).to_numpy(), column.cast(pl.Float32).to_numpy()
    return train, test, label


def train(data: Path) -> dict[str, object]:
    """100 rounds with integer gradients, timed from the Parquet files to the model, and to some earlier rounds."""
    start = time.perf_counter()
    rows, test, label = matrices(data, "train/*")
    options = {"objective": "binary", "num_leaves": 63, "learning_rate": 0.2, "use_quantized_grad": True, "verbose": -1}
    times: list[float] = []
    callbacks = [lambda _: times.append(time.perf_counter() - start)]
    model = lightgbm.train(options, lightgbm.Dataset(rows, label), 100, callbacks=callbacks)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    truth = pl.read_parquet(data / "test.parquet", columns=["label"])["label"]
    curve = [(times[rounds - 1], log_loss(truth, model.predict(test, num_iteration=rounds))) for rounds in CURVE_ROUNDS]
    return {"seconds": times[-1], "peak_mib": peak, "log_loss": curve[-1][1], "report": curve}


def predict(data: Path) -> dict[str, float]:
    """500 trees of depth 6 on one thread, from a matrix in memory."""
    rows, test, label = matrices(data, "train/part-0000.parquet")
    options = {"objective": "binary", "num_leaves": 64, "max_depth": 6, "verbose": -1}
    model = lightgbm.train(options, lightgbm.Dataset(rows, label), 500)
    test = np.ascontiguousarray(test)
    start = time.perf_counter()
    model.predict(test, num_threads=1)
    return {"nanoseconds": (time.perf_counter() - start) * 1e9 / len(test) / model.num_trees()}


def main() -> None:
    jobs = {"train": train, "predict": predict}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("dir", type=Path)
    args = parser.parse_args()
    print(json.dumps(jobs[args.job](args.dir)))


if __name__ == "__main__":
    main()
