"""Time the Python package beside its peers. run.py starts this with the Python that can import headrace.

usage: in_python.py DIR REPEATS
"""

import json
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import headrace

DATA, REPEATS = Path(sys.argv[1]), int(sys.argv[2])
CACHE = DATA / "cache"


def median_seconds(call: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times)


def numbers() -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).random((25, 5_000_000)).T)


def clicks(folder: Path) -> pd.DataFrame:
    rows = pd.read_parquet(sorted(folder.iterdir())[:5])
    return rows.head(int(len(rows) * 1e9 / rows.memory_usage(deep=True).sum()))


def main() -> None:
    seconds = {}
    for name, function, arguments in (("numbers", numbers, ()), ("the click log", clicks, (DATA / "train",))):
        caches = {"cached": headrace.cached(cache_dir=CACHE), "joblib": joblib.Memory(DATA / "joblib", verbose=0).cache}
        for who, decorate in caches.items():
            cached = decorate(function)
            cached(*arguments)
            seconds[f"{who} hit, 1 GB of {name}"] = median_seconds(lambda: cached(*arguments))  # noqa: B023
    shutil.rmtree(DATA / "joblib")

    batches = headrace.batches(DATA / "train", "label", split=0, memory="512MiB", cache_dir=CACHE)
    seconds["batches, one epoch"] = median_seconds(lambda: sum(len(batch.dense) for batch in batches))
    frame = clicks(DATA / "train")
    model = headrace.train(frame, "label", epochs=1, no_cache=True)
    seconds["train on that frame, uncached"] = median_seconds(
        lambda: headrace.train(frame, "label", epochs=1, split=0, no_cache=True)
    )
    seconds["predict that frame"] = median_seconds(lambda: model.predict(frame))
    seconds["predict one row of it, 100 times"] = 100 * median_seconds(lambda: model.predict(frame[:1]), 100)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
