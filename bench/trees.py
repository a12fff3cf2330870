"""The suites for trees: against LightGBM, on more threads and more rows, and predicting."""

import math
import subprocess
import sys
import time
from pathlib import Path

from measuring import HERE, SETTLING_SECONDS, Measure, Recorder, median_run, preload, run_headrace, run_process

SEED = 7
ROUNDS = (10, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 250, 300, 400, 500)
# For each workload: how many times as fast as the peer, and by how much default options must beat its loss.
WORKLOADS = {"clicks": (15, 0.0005), "curves": (10, 0.005)}


def generated(bench: Recorder, workload: str, millions: int = 10) -> Path:
    folder = bench.data / "trees" / f"{workload}-{millions}m"
    if not (folder / "truth.json").exists():
        sizes = ["--rows", str(millions * 1_000_000), "--files", str(2 * millions), "--seed", str(SEED)]
        subprocess.check_call([sys.executable, HERE / f"{workload}.py", folder, *sizes], stdout=subprocess.DEVNULL)
        time.sleep(SETTLING_SECONDS)
    return folder


def train_cold(bench: Recorder, name: str, folder: Path, *options: str, is_slow: bool = False) -> Measure:
    options = ("--model", "trees", "--split", "0", *options)
    return bench.train(name, folder / "train", bench.clear_cache, options, "256MiB", folder / "test.parquet", is_slow)


def lightgbm(bench: Recorder, workload: str) -> Measure:
    """Runs LightGBM once for each workload. The measure's report has its loss against time."""
    name = f"{workload}: LightGBM, 100 rounds"
    if name not in bench.results:
        folder = generated(bench, workload)
        preload(folder)
        bench.record(name, Measure(**run_process(sys.executable, HERE / "tree_peers.py", "train", folder).report))
    return bench.results[name]


def rounds_to_reach(bench: Recorder, folder: Path, loss: float) -> int:
    for rounds in ROUNDS:
        options = ["--target", "label", "--model", "trees", "--split", "0", "--epochs", rounds]
        run_headrace("train", folder / "train", *options, "--cache-dir", bench.cache, "-o", bench.model)
        scored = run_headrace("evaluate", bench.model, folder / "test.parquet", "--no-cache")
        if scored.report["metrics"]["log_loss"] <= loss:
            return rounds
    sys.exit(f"{ROUNDS[-1]} rounds do not reach a log loss of {loss}")


def against_lightgbm(bench: Recorder) -> None:
    for workload, (speed_up, margin) in WORKLOADS.items():
        folder = generated(bench, workload)
        peer = lightgbm(bench, workload)
        assert peer.log_loss is not None
        rounds = str(rounds_to_reach(bench, folder, peer.log_loss))
        quick = train_cold(bench, f"{workload}: trees, {rounds} rounds", folder, "--epochs", rounds)
        alone = train_cold(bench, f"{workload}: the same on one thread", folder, "--epochs", rounds, "--threads", "1")
        default = train_cold(bench, f"{workload}: trees, default options", folder)
        assert default.log_loss is not None
        bench.targets += [
            (f"{workload}: times as fast to LightGBM's loss", peer.seconds / quick.seconds, ">=", speed_up),
            (f"{workload}: all threads against one", alone.seconds / quick.seconds, ">=", 1.7),
            (f"{workload}, default: loss below LightGBM's", peer.log_loss - default.log_loss, ">=", margin),
            (f"{workload}, default: share of LightGBM's time", default.seconds / peer.seconds, "<=", 0.5),
            (f"{workload}, default: peak MiB", default.peak_mib, "<=", 256),
        ]


def predicting(bench: Recorder) -> None:
    """The time is that of the whole command from a warm cache, so it includes reading, binning and the scores."""
    folder, trees = generated(bench, "curves"), 500
    options = ["--target", "label", "--model", "trees", "--split", "0", "--epochs", trees, "--cache-dir", bench.cache]
    rows = run_headrace("train", folder / "train", *options, "-o", bench.model).report["rows"]["train"]
    command = ["evaluate", bench.model, folder / "train", "--threads", "1", "--cache-dir", bench.cache]
    ours = bench.record("500 trees on one thread", median_run([run_headrace(*command) for _ in range(bench.repeats)]))
    peer = run_process(sys.executable, HERE / "tree_peers.py", "predict", folder).report["nanoseconds"]
    scaled = bench.record("LightGBM, scaled to as many rows", Measure(peer * 1e-9 * rows * trees, math.nan))
    bench.targets.append(("Predicting: times as fast as LightGBM", scaled.seconds / ours.seconds, ">=", 10))


def more_rows(bench: Recorder) -> None:
    small, large = (
        train_cold(bench, f"clicks: trees, {millions}M rows", generated(bench, "clicks", millions), is_slow=True)
        for millions in (10, bench.millions)
    )
    assert small.log_loss is not None and large.log_loss is not None
    bench.targets += [
        ("Trees, many rows: times the time of a row", large.seconds / small.seconds * 10 / bench.millions, "<=", 1.2),
        ("Trees, many rows: peak MiB", large.peak_mib, "<=", 256),
        ("Trees, many rows: log loss", large.log_loss, "<=", small.log_loss),
    ]
