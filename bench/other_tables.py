"""Make a dense table for regression, or time a peer on it or on Adult. Prints the seconds, and any RMSE.

usage: other_tables.py make|decode|sklearn|vw-text|vw-cold|vw-warm DIR, adult FILE, or read DIR
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from peers import Timed, decode, parts

COLUMNS = [f"x{i}" for i in range(200)]
FILES, FILE_ROWS = 10, 100_000


def make(data: Path) -> Timed:
    """The noise has a deviation of 1, which is the best RMSE."""
    import polars as pl

    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.3, len(COLUMNS))
    (data / "train").mkdir(parents=True)
    for name in [*(f"train/part-{part:02}" for part in range(FILES)), "test"]:
        cells = rng.standard_normal((len(COLUMNS), FILE_ROWS), np.float32)
        target = (weights @ cells + rng.normal(size=FILE_ROWS)).astype(np.float32)
        frame = pl.DataFrame({"y": target, **dict(zip(COLUMNS, cells, strict=True))})
        frame.write_parquet(data / f"{name}.parquet", use_pyarrow=True, compression="snappy")
    return 0, None


def arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    import polars as pl

    frame = pl.read_parquet(path)
    return frame.select(COLUMNS).to_numpy(order="c"), frame["y"].to_numpy()


def sklearn(data: Path) -> Timed:
    from sklearn.linear_model import SGDRegressor

    model, start = SGDRegressor(eta0=0.002, alpha=1e-8, shuffle=False), time.perf_counter()
    for path in parts(data):
        model.partial_fit(*arrays(path))
    return time.perf_counter() - start, lambda: model.predict(arrays(data / "test.parquet")[0])


def vw_text(data: Path) -> Timed:
    import duckdb

    cells = ", ".join(f"' {i}:', {name}::DECIMAL(8, 4)" for i, name in enumerate(COLUMNS))
    start = time.perf_counter()
    for source, name in (("test.parquet", "test.vw"), ("train/*.parquet", "train.vw")):
        duckdb.sql(f"copy (select concat(y, ' |', {cells}) from '{data / source}') to '{data / name}' (header false)")
    return time.perf_counter() - start, None


def vw(data: Path, *flags: str) -> Timed:
    from vowpalwabbit import Workspace

    def score() -> np.ndarray:
        Workspace(f"--quiet -t -i {data}/model.vw -d {data}/test.vw -p {data}/scores.txt").finish()
        return np.loadtxt(data / "scores.txt")

    start = time.perf_counter()
    Workspace(
        f"--quiet -d {data}/train.vw --cache_file {data}/train.cache -f {data}/model.vw {' '.join(flags)}"
    ).finish()
    return time.perf_counter() - start, score


def adult(path: Path) -> Timed:
    """LogisticRegression's fit alone, on rows that are already encoded."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame = pd.read_csv(path, skipinitialspace=True)
    labels, numbers = frame.pop("income"), list(frame.select_dtypes("number"))
    rows = make_column_transformer((StandardScaler(), numbers), remainder=OneHotEncoder()).fit_transform(frame)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        LogisticRegression(max_iter=1000).fit(rows, labels)
        times.append(time.perf_counter() - start)
    return statistics.median(times), None


def read(folder: Path) -> Timed:
    start, buffer = time.perf_counter(), bytearray(1 << 22)
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    return time.perf_counter() - start, None


JOBS: dict[str, Callable[[Path], Timed]] = {
    "decode": lambda data: decode(data, data),
    "vw-cold": lambda data: vw(data, "-k"),
    "vw-warm": vw,
    **{job.__name__.replace("_", "-"): job for job in (make, sklearn, vw_text, adult, read)},
}

if __name__ == "__main__":
    place = Path(sys.argv[2])
    seconds, predict = JOBS[sys.argv[1]](place)
    rmse = float(np.sqrt(np.mean((predict() - arrays(place / "test.parquet")[1]) ** 2))) if predict else None
    print(json.dumps([seconds, rmse]))
