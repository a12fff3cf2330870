"""A query's rows, and their order, follow from the data alone."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from querying import rows
from support import fault, save, table


def test_an_asof_join_with_ties_gives_one_model(hr):
    rng = np.random.default_rng(0)
    trades = pd.DataFrame({"sym": np.arange(300_000) % 50, "ts": rng.integers(0, 3000, 300_000)})
    save(trades.assign(y=rng.integers(0, 2, 300_000)), "t.parquet")
    save(trades.assign(ts=rng.integers(0, 3000, 300_000), price=rng.integers(0, 999, 300_000)), "q.parquet")
    query = "SELECT q.price, t.ts, t.y FROM t ASOF JOIN q ON t.sym = q.sym AND t.ts >= q.ts"
    job = ["train", "--table", "t=t.parquet", "--table", "q=q.parquet", "--sql", query, "--target", "y", "--no-cache"]
    limits = [("1", "2GiB"), ("4", "2GiB"), ("4", "2GiB"), ("2", "300MiB")]
    runs = [hr.json(*job, "--epochs", 1, "--threads", threads, "--memory", memory) for threads, memory in limits]
    assert len({run["model"]["digest"] for run in runs}) == 1


def test_a_windowed_query_resumes_after_the_cache_is_lost(hr):
    save(table(20_000).assign(id=range(20_000)), "t.parquet")
    query = "SELECT x, y, lag(x) OVER (PARTITION BY city ORDER BY id) AS before FROM data"
    job = [
        "train",
        "t.parquet",
        "--sql",
        query,
        "--target",
        "y",
        "--epochs",
        4,
        "-o",
        hr.folder / "model.hrm",
        "--checkpoint-every",
        0,
    ]
    wanted = hr.json(*job)["model"]["digest"]
    shutil.rmtree(hr.cache)
    assert hr.run(*job, env=fault("kill", 3, "rename", hr.folder / "model.hrm")).returncode == -signal.SIGKILL
    assert Path("model.hrm.checkpoint").exists()
    shutil.rmtree(hr.cache)
    assert hr.json(*job, "--resume", "--memory", "400MiB")["model"]["digest"] == wanted


@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT y, x, count FROM data",
        "SELECT max(y) AS y, x, count FROM data GROUP BY ALL",
        "SELECT y, x, count FROM data ORDER BY round(x)",
    ],
)
def test_the_labels_of_test_rows_do_not_move_the_training_rows(hr, query):
    frame = table(12_000).assign(x=np.random.default_rng(0).normal(size=12_000))
    digests = set()
    for labels in (frame.y, frame.y ^ (frame["count"] % 5 == 0)):
        save(frame.assign(y=labels), "t.csv")
        hr.train("t.csv", "--sql", query, "--epochs", 1, target="x")  # Its order must not serve another target.
        digests.add(hr.digest("t.csv", "--sql", query, "--test-where", "count % 5 = 0", "--epochs", 2))
    assert len(digests) == 1


@pytest.mark.parametrize("function", ["read_text", "read_blob"])
def test_a_files_time_is_never_stale(hr, function):
    for name, when in (("a.txt", 1e9), ("b.txt", 1.1e9)):
        Path(name).write_text(name)
        os.utime(name, (when, when))
    query = f"SELECT filename FROM {function}('*.txt') ORDER BY last_modified DESC LIMIT 1"
    assert rows(hr, query)[0]["filename"].endswith("b.txt")
    os.utime("a.txt", (1.2e9, 1.2e9))
    assert rows(hr, query)[0]["filename"].endswith("a.txt")
