"""Write a release's models, checkpoints, pickles and job file, which tests/migration opens in every later version.

usage: PYTHONPATH=build/python python scripts/release_fixtures.py PREFIX

Run it just before a release, with a prefix such as `v4` that no earlier release has used. It replaces the files of that
prefix in tests/fixtures. The tests find them by their manifest. Add jobs below for whatever the release stores anew.
"""

import contextlib
import itertools
import json
import os
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import headrace

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build/bin/headrace"
FAULT_INJECTOR = ROOT / "build/lib/libfault_injector.so"
FIXTURES = ROOT / "tests/fixtures"
# With these, the files depend neither on the day nor on whether the CPU has bf16.
SETTINGS = {"SOURCE_DATE_EPOCH": "1767225600", "HEADRACE_INSTRUCTIONS": "avx2"}
# A model records its data's absolute path. This one is the same on every machine.
WORKING_FOLDER = "/proc/self/cwd"

PLAIN = ["price", "age", "plan", "store_id"]
RICH = [*PLAIN, "id", "mileage", "review", "tags", "sold", "created_at"]
# What `inspect` reads from the file. The rest of its result is prose, or is about the run.
STORED_KEYS = (
    *("task", "target", "target_type", "positive", "classes", "threshold", "loss", "exposure", "group", "monotone"),
    *("floor", "importance", "options", "sql", "data", "origin", "last_update", "metrics", "baseline", "error_bars"),
    *("scored", "centres", "components", "crosses", "coefficients", "effects"),
)


class Job(NamedTuple):
    columns: list[str]
    """The columns that the job reads. It drops the others."""
    train: str
    predict: str = "--explain"
    inspect: str = "--effect price"
    has_onnx: bool = True
    update: str = ""
    """The options of an update that follows, if there is one."""
    holds: str = ""
    """Words in the model's size, for a part that the learner may or may not choose."""


MODELS = {
    "linear": Job(
        [*RICH, "churned", "weight"],
        "--model linear --target churned --weight weight --threshold f1 --cross plan:store_id --param bits=8",
        inspect="--effect price --coefficients",
        has_onnx=False,
    ),
    "linear-exposure": Job(
        [*PLAIN, "claims", "years"],
        "--model linear --target claims --exposure years --loss tweedie:1.3 --monotone price=+",
        predict="--explain --interval 0.8",
        inspect="--effect price --coefficients",
        update="--full-step --split 0",
    ),
    "trees": Job(
        [*RICH, "region", "grade"],
        "--model trees --target grade --param rounds=5,depth=3,bits=8",
        predict="--explain --all-probabilities",
        has_onnx=False,
        holds="linear start",
    ),
    "trees-crosses": Job(
        ["price", "plan", "store_id", "returned"],
        "--model trees --target returned --param depth=2,rate=0.5",
        holds="combination",
    ),
    "trees-quantiles": Job(
        [*PLAIN, "sold", "spend"],
        "--model trees --target spend --loss quantile:0.1,0.5,0.9 --monotone price=+ --param rounds=6,depth=3",
        predict="--explain --interval 0.8",
    ),
    "trees-ranking": Job(
        [*PLAIN, "stars", "search"],
        "--model trees --target stars --group search --param rounds=6,depth=3,plain=true --sql 'FROM data'",
    ),
    "mlp": Job(
        [*PLAIN, "sold", "spend"],
        "--model mlp --target spend --loss huber --epochs 12 --param hidden=8,embedding=2,pieces=4,dropout=0.1",
        predict="--explain --interval 0.8",
    ),
    # Columns with few values keep its trees small, and `quick` leaves out the large network.
    "auto": Job(
        ["plan", "stars", "claims"],
        "--model auto --target claims --effort quick",
        predict="--explain --interval 0.8",
        inspect="--effect plan",
        holds="% linear",
    ),
    "kmeans": Job(["price", "age", "spend"], "--model kmeans --param k=3", predict="", inspect=""),
    "pca": Job(["price", "age", "spend"], "--model pca --param components=2", predict="", inspect=""),
}
# The job of each of these models is also killed, once it has saved this many checkpoints.
CHECKPOINTS = {"linear-exposure": 4, "trees": 3, "trees-crosses": 6, "mlp": 4, "auto": 3, "kmeans": 2, "pca": 1}

JOB_FILE = """\
data = ["{rows}"]
sql = "SELECT sold, price, age, plan, store_id, years, claims FROM data"
target = "claims"
model = "trees"
loss = "tweedie:1.3"
exposure = "years"
monotone = {{ price = "+" }}
split-time = "sold"
folds = 2
gap = "7d"
refit = true
allow-leak = true
totals-row = "keep"
param = {{ rounds = 5, depth = 3, plain = true }}

[types]
"store_*" = "string"
sold = "utc"
"""


def training_rows(count: int, seed: int) -> pd.DataFrame:
    """A column for each role, and a target for each task."""
    rng = np.random.default_rng(seed)
    price = rng.lognormal(3, 0.5, count).round(2)
    age = rng.normal(45, 12, count).round(1)
    plan = rng.choice(["Basic", "Pro", "Café"], count)
    store = rng.integers(101, 113, count)
    years = rng.uniform(0.5, 2, count).round(2)
    words = ["good", "poor", "quick", "slow", "cheap", "dear", "kind", "rude", "early", "late", "clean", "loud"]
    reviews = [" ".join(rng.choice(words, 6)) for _ in range(count)]
    sold = pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(np.sort(rng.integers(0, 8760, count)), "h")
    effect = (np.log(price) - 3) * 2 + (plan == "Pro") + (store % 3 == 0) - (age < 35)
    tone = np.array([sum(0.5 * (-1) ** words.index(word) for word in set(review.split())) for review in reviews])
    noisy = effect + tone + rng.normal(0, 0.7, count)
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "price": price,
            "age": np.where(rng.random(count) < 0.1, np.nan, age),
            "plan": plan,
            "store_id": store,
            "region": [f"r{value}" for value in rng.integers(0, 40, count)],
            "mileage": np.where(rng.random(count) < 0.1, -999, rng.normal(50, 10, count).round(1)),
            "review": reviews,
            "tags": [list(rng.choice(list("abcde"), rng.integers(0, 3), replace=False)) for _ in range(count)],
            "sold": sold.tz_convert("Europe/Paris"),
            "created_at": 1_700_000_000 + rng.integers(0, 10**7, count),
            "weight": rng.choice([0.5, 1, 2], count),
            "years": years,
            "search": np.arange(count) // 8,
            "churned": np.where(noisy > 1.5, "yes", "no"),
            "grade": np.array(["low", "middle", "high"])[np.digitize(noisy, [0.2, 1.4])],
            "returned": ((store + (plan == "Pro")) % 2 == 0) ^ (rng.random(count) < 0.1),
            "stars": np.digitize(noisy, [0.2, 1.4, 2.4]),
            "claims": rng.poisson(years * np.exp(0.6 * effect - 0.8)),
            "spend": (20 * np.exp(0.3 * noisy)).round(2),
        }
    )


def new_rows() -> pd.DataFrame:
    """Rows to predict, with gaps, other spellings and values that training never saw."""
    rows = training_rows(12, seed=1)
    rows.loc[:3, "plan"] = ["BASIC", "Cafe\u0301", "Unseen", None]
    rows.loc[4:5, "price"] = [np.nan, 300]
    rows.loc[6, ["store_id", "mileage", "review"]] = [999, -999, "POOR and unseen"]
    rows.loc[7, ["sold", "review"]] = [pd.NaT, None]
    return rows


def run(*arguments: str) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(subprocess.check_output([PROGRAM, *arguments, "--json", "--no-cache"]))
    return result


def write_checkpoint(path: str, train: list[str], saves: int) -> None:
    """Kills the job after that many checkpoints. `auto` goes on until its checkpoint also holds a finished model."""
    output = Path("killed.hrm").absolute()
    checkpoint = Path(f"{output}.checkpoint")
    fault = {"LD_PRELOAD": str(FAULT_INJECTOR), "FAULT_MODE": "kill", "FAULT_CALLS": "rename"}
    command = [str(PROGRAM), *train, "-o", str(output), "--checkpoint-every", "0", "--no-cache", "--quiet"]
    for rename in itertools.count(saves + 1, 10):
        killed = subprocess.run(
            command, env={**os.environ, **fault, "FAULT_PATH": str(output), "FAULT_AT": str(rename)}
        )
        if killed.returncode != -signal.SIGKILL:
            sys.exit(f"{path}: the job ended before it could be killed")
        if "auto" not in train or b"finished/fit 0/" in checkpoint.read_bytes():
            checkpoint.rename(path)
            return


def write_model(prefix: str, name: str, job: Job, columns: list[str]) -> dict[str, Any]:
    """Writes a model, its predictions and any checkpoint. Returns its entry in the manifest."""
    rows, stem = f"{WORKING_FOLDER}/{prefix}-rows.parquet", f"{prefix}-{name}"
    options = [*shlex.split(job.train), "--drop", ",".join(column for column in columns if column not in job.columns)]
    trained = run("train", rows, *options, "-o", f"{stem}.hrm")
    if job.holds not in trained["model"]["size"]:
        sys.exit(f"{stem}.hrm should hold {job.holds!r}, but has {trained['model']['size']}")
    if job.update:
        run("train", rows, "--init", f"{stem}.hrm", *job.update.split(), "-o", f"{stem}.hrm")
    run("predict", f"{stem}.hrm", f"{prefix}-new-rows.parquet", *job.predict.split(), "-o", f"{stem}-predictions.csv")
    inspected = run("inspect", f"{stem}.hrm", *job.inspect.split())
    if name in CHECKPOINTS:
        write_checkpoint(f"{stem}.checkpoint", ["train", rows, *options], CHECKPOINTS[name])
    return {
        "train": options,
        "predict": job.predict.split(),
        "inspect": job.inspect.split(),
        "has_onnx": job.has_onnx,
        "has_checkpoint": name in CHECKPOINTS,
        "trained": {"rows": trained["rows"], "metrics": trained["metrics"]},
        "inspected": {
            "model": {"kind": inspected["model"]["kind"]},
            "features": [{"name": feature["name"], "type": feature["type"]} for feature in inspected["features"]],
            **{key: inspected[key] for key in STORED_KEYS if key in inspected},
        },
    }


def write_pickles(prefix: str) -> dict[str, Any]:
    """Pickles a model and an estimator. Returns their entry in the manifest."""
    rows, new = (pd.read_parquet(f"{prefix}-{name}.parquet") for name in ("rows", "new-rows"))
    model = headrace.train(rows[[*PLAIN, "churned"]], "churned", model="linear", no_cache=True, quiet=True)
    estimator = headrace.Classifier().fit(rows[PLAIN], rows.churned)
    Path(f"{prefix}-model.pickle").write_bytes(pickle.dumps(model))
    Path(f"{prefix}-estimator.pickle").write_bytes(pickle.dumps(estimator))
    return {
        "auc": model.metrics.auc,
        "model": model.predict(new)["probability"].to_pylist(),
        "estimator": estimator.predict_proba(new[PLAIN])[:, 1].tolist(),
    }


def write_fixtures(prefix: str) -> None:
    rows = training_rows(700, seed=0)
    for name, frame in (("rows", rows), ("new-rows", new_rows())):
        frame.to_parquet(f"{prefix}-{name}.parquet", index=False, compression="zstd", use_dictionary=False)
    Path(f"{prefix}-job.toml").write_text(JOB_FILE.format(rows=f"{prefix}-rows.parquet"))
    from_job_file = run("train", "--config", f"{prefix}-job.toml", "-o", "job.hrm")
    manifest = {
        "models": {name: write_model(prefix, name, job, list(rows)) for name, job in MODELS.items()},
        "pickles": write_pickles(prefix),
        "job": {
            **{key: from_job_file[key] for key in ("target", "loss", "exposure", "monotone", "types", "split", "rows")},
            "model": {"kind": from_job_file["model"]["kind"]},
            "folds": [{"rows": fold["rows"], "train_rows": fold["train_rows"]} for fold in from_job_file["folds"]],
            "refit": {"rows": from_job_file["refit"]["rows"]},
        },
    }
    Path(f"{prefix}-manifest.json").write_text(json.dumps(manifest) + "\n")


def main(prefix: str) -> None:
    os.environ.update(SETTINGS)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_fixtures(prefix)
        files = sorted(Path().glob(f"{prefix}-*"))
        for file in files:
            if any(os.fsencode(place) in file.read_bytes() for place in (folder, ROOT, f"{Path.home()}/", sys.prefix)):
                sys.exit(f"{file} holds a path of this machine")
        for file in files:
            shutil.copyfile(file, FIXTURES / file)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
